#include "cli/copy_in.h"

#include <fcntl.h>
#include <fts.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/sensitive.h"
#include "cli/show.h"
#include "common/file_entry.h"
#include "common/frame.h"

struct source {
	char *path;
	char *dest;
	bool is_folder;
};

struct copy_in {
	size_t count;
	struct source *sources;
};

struct sender {
	int sock;
	struct show_omissions omissions;
	struct file_entry entry; /* the one being sent */
	char chunk[FRAME_DATA_MAX];
};

/* A path may have colons of its own, so PATH is the longest reading that exists. */
static size_t path_length(const char *spec)
{
	scoped_heap char *path = xstrdup(spec);
	struct stat info;

	for (char *colon; lstat(path, &info) < 0 && (colon = strrchr(path, ':'));)
		*colon = '\0';
	return strlen(path);
}

static bool is_working_directory(const char *dest)
{
	return dest[0] != '/' && dest[strspn(dest, "./")] == '\0' && !strstr(dest, "..");
}

static char *choose_dest(const struct source *source, const char *given)
{
	scoped_heap char *copy = xstrdup(source->path);
	const char *name = basename(copy);

	if (streq(name, "..") || streq(name, "/"))
		name = ".";
	if (!*given || (streq(given, ".") && !source->is_folder))
		return xstrdup(name);

	/* The working directory is the home, and no shell expands a "~" after a colon. */
	const char *here = starts_with(given, "~/") ? "." : "";

	return xasprintf("%s%s%s", here, given + strlen(here), ends_with(given, "/") ? name : "");
}

static bool plan_source(struct source *source, const char *spec, struct error *err)
{
	size_t len = path_length(spec);
	struct file_entry entry;
	struct stat info;

	source->path = xasprintf("%.*s", (int)len, spec);
	if (stat(source->path, &info) < 0 || access(source->path, R_OK) < 0)
		return fail_errno(err, "cannot copy %s", spec);
	source->is_folder = S_ISDIR(info.st_mode);
	source->dest = choose_dest(source, spec[len] ? spec + len + 1 : "");
	if (source->is_folder && is_working_directory(source->dest))
		return true;
	return file_entry_set_path(&entry, source->dest, err) ||
	       fail_context(err, "cannot copy to %s", source->dest);
}

struct copy_in *copy_in_plan(const struct args *args, struct error *err)
{
	scoped(copy_in) *plan = NEW(struct copy_in);

	for (const struct arg *arg = args->given; arg->id; arg++) {
		if (arg->id != OPTION_FILE)
			continue;
		plan->sources = xreallocarray(plan->sources, ++plan->count, sizeof(struct source));

		struct source *source = &plan->sources[plan->count - 1];

		*source = (struct source){ 0 };
		if (!plan_source(source, arg->value, err))
			return NULL;
	}
	return take(plan);
}

void copy_in_free(struct copy_in *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		free(plan->sources[i].path);
		free(plan->sources[i].dest);
	}
	free(plan->sources);
	free(plan);
}

static bool send_entry(struct sender *sender, enum file_type type, const char *dest,
		       const struct stat *info, struct error *err)
{
	sender->entry.type = type;
	sender->entry.mode = info->st_mode & 0777;
	sender->entry.mtime_s = info->st_mtime;
	if (!file_entry_set_path(&sender->entry, dest, err))
		return false;

	scoped_json *object = file_entry_to_json(&sender->entry);

	return frame_write_json(sender->sock, FRAME_FILE, object, WAIT_FOREVER, err);
}

/* Returns how many bytes are now in the chunk: 0 at the end of the file. */
static ssize_t read_chunk(struct sender *sender, int fd, struct error *err)
{
	ssize_t len = TEMP_FAILURE_RETRY(read(fd, sender->chunk, sizeof(sender->chunk)));

	if (len < 0)
		fail(err, "%s", strerror(errno));
	return len;
}

/* A file that the user `named` may be a link, a pipe or a secret. */
static bool send_file(struct sender *sender, const char *path, const char *dest, bool named,
		      struct error *err)
{
	scoped_fd int fd =
		open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (named ? 0 : O_NOFOLLOW | O_NONBLOCK));
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0)
		return fail(err, "%s", strerror(errno));

	ssize_t len = read_chunk(sender, fd, err);

	if (!named && len > 0 && sensitive_content(sender->chunk, (size_t)len)) {
		show_omission(&sender->omissions, path,
			      "it holds a private key; -f copies it by name");
		return true;
	}
	if (len < 0 || !send_entry(sender, FILE_REGULAR, dest, &info, err))
		return false;
	for (; len > 0; len = read_chunk(sender, fd, err))
		if (!frame_write(sender->sock, FRAME_FILE_DATA, sender->chunk, (size_t)len,
				 WAIT_FOREVER, err))
			return false;
	return len == 0;
}

static bool send_link(struct sender *sender, const FTSENT *node, const char *dest,
		      struct error *err)
{
	ssize_t len = readlink(node->fts_path, sender->entry.target, sizeof(sender->entry.target));

	if (len < 0 || len > PATH_BYTES_MAX)
		return fail(err, "%s", strerror(len < 0 ? errno : ENAMETOOLONG));
	sender->entry.target[len] = '\0';
	return send_entry(sender, FILE_SYMLINK, dest, node->fts_statp, err);
}

static bool send_node(struct sender *sender, const FTSENT *node, const char *dest,
		      struct error *err)
{
	switch (node->fts_info) {
	case FTS_F:
		return send_file(sender, node->fts_path, dest, false, err);
	case FTS_D:
		return is_working_directory(dest) ||
		       send_entry(sender, FILE_DIRECTORY, dest, node->fts_statp, err);
	case FTS_SL:
		return send_link(sender, node, dest, err);
	case FTS_DC:
		show_omission(&sender->omissions, node->fts_path, "it is mounted inside itself");
		return true;
	case FTS_DEFAULT:
		show_omission(&sender->omissions, node->fts_path, "it is a pipe, socket or device");
		return true;
	default:
		return fail(err, "%s", strerror(node->fts_errno));
	}
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
	if (*walk)
		fts_close(*walk);
}

static bool send_folder(struct sender *sender, const struct source *source, struct error *err)
{
	/*
	 * The final slash follows a link, and makes it plain where the root's part of a path ends.
	 */
	scoped_heap char *root =
		xasprintf("%s%s", source->path, ends_with(source->path, "/") ? "" : "/");
	__attribute__((cleanup(close_walk))) FTS *walk =
		fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, by_name);

	for (FTSENT *node; walk && (errno = 0, node = fts_read(walk));) {
		if (node->fts_info == FTS_DP)
			continue;
		if (node->fts_level > FTS_ROOTLEVEL && sensitive_name(node->fts_name)) {
			show_omission(&sender->omissions, node->fts_path,
				      "it may hold secrets; -f copies it by name");
			fts_set(walk, node, FTS_SKIP);
			continue;
		}

		scoped_heap char *dest =
			xasprintf("%s/%s", source->dest, node->fts_path + strlen(root));

		if (!send_node(sender, node, dest, err))
			return fail_context(err, "cannot copy %s", node->fts_path);
	}
	return errno == 0 || fail_errno(err, "cannot copy %s", source->path);
}

static bool send_source(struct sender *sender, const struct source *source, struct error *err)
{
	if (source->is_folder)
		return send_folder(sender, source, err);
	return send_file(sender, source->path, source->dest, true, err) ||
	       fail_context(err, "cannot copy %s", source->path);
}

bool copy_in_send(const struct copy_in *plan, int sock, struct error *err)
{
	scoped_heap struct sender *sender = NEW(struct sender);

	sender->sock = sock;
	for (size_t i = 0; i < plan->count; i++)
		if (!send_source(sender, &plan->sources[i], err))
			return false;
	show_omissions_end(&sender->omissions);
	return true;
}
