/* The files are read directly, since getpwnam() in a static program loads the image's libraries. */
#include "guest-agent/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "common/agent_protocol.h"
#include "common/bounds.h"
#include "common/scope.h"
#include "common/units.h"

#define LINE_BYTES KiB(8)
#define scoped_file __attribute__((cleanup(close_file))) FILE

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* Whether `text` is a number that can be an id. */
static bool parse_id(const char *text, unsigned *id)
{
	struct error ignored;
	uint64_t number = 0;
	bool is_id = parse_count(text, 0, UINT32_MAX - 1, &number, &ignored);

	*id = (unsigned)number;
	return is_id;
}

static void add_groups(struct account *account)
{
	scoped_file *file = fopen("/etc/group", "re");
	struct group group, *found;
	char line[LINE_BYTES];

	while (file && fgetgrent_r(file, &group, line, sizeof(line), &found) == 0)
		for (char **member = group.gr_mem; *member; member++)
			if (streq(*member, account->name) &&
			    account->group_count < ACCOUNT_GROUPS_MAX)
				account->groups[account->group_count++] = group.gr_gid;
}

static bool look_up(struct account *account, const char *name, const uid_t *uid)
{
	scoped_file *file = fopen("/etc/passwd", "re");
	struct passwd user, *found;

	while (file && fgetpwent_r(file, &user, account->text, sizeof(account->text), &found) == 0)
		if (uid ? user.pw_uid == *uid : streq(user.pw_name, name)) {
			account->name = user.pw_name;
			account->home = user.pw_dir;
			account->shell = user.pw_shell;
			account->uid = user.pw_uid;
			account->groups[0] = user.pw_gid;
			add_groups(account);
			return true;
		}
	return false;
}

/* An image need not list its users. As in Docker, one that is only a number is in root's group. */
static bool take_user(struct account *account, const char *name)
{
	uid_t uid;
	bool is_number = parse_id(name, &uid);

	if (look_up(account, name, is_number ? &uid : NULL) || streq(name, GUEST_USER))
		return true;
	*account = (struct account){ account->text, "/", "/bin/sh", .uid = uid, .group_count = 1 };
	snprintf(account->text, sizeof(account->text), "%.255s", uid == 0 ? "root" : name);
	return is_number || streq(name, "root");
}

/* A group that is named is the only one. */
static bool take_group(struct account *account, const char *name)
{
	scoped_file *file = fopen("/etc/group", "re");
	struct group group, *found;
	char line[LINE_BYTES];

	account->group_count = 1;
	if (parse_id(name, &account->groups[0]) || streq(name, "root"))
		return true;
	while (file && fgetgrent_r(file, &group, line, sizeof(line), &found) == 0)
		if (streq(group.gr_name, name)) {
			account->groups[0] = group.gr_gid;
			return true;
		}
	return false;
}

static bool take_names(struct account *account, const char *names, struct error *err)
{
	scoped_heap char *copy = xstrdup(names);
	char *group = copy, *user = strsep(&group, ":");

	if (!take_user(account, user))
		return fail_as(err, ERROR_INVALID, AGENT_NO_SUCH_USER " \"%.100s\"", user);
	return !group || take_group(account, group) ||
	       fail_as(err, ERROR_INVALID, "the sandbox has no group \"%.100s\"", group);
}

bool account_of(struct account *account, const json_t *request, struct error *err)
{
	const char *names = json_get_text(request, "user");

	*account = (struct account){ GUEST_USER,       GUEST_HOME,	 "/bin/bash",
				     .uid = GUEST_UID, .group_count = 1, .groups = { GUEST_UID } };
	if (names && !take_names(account, names, err))
		return false;
	account->start = json_get_text(request, "start") ?: account->home;
	return true;
}

bool account_path(const struct account *account, const json_t *request, const char *key,
		  char path[PATH_MAX], struct error *err)
{
	scoped_buf given = { 0 };

	if (!json_get_bytes(request, key, &given, err))
		return false;

	const char *rest = buf_text(&given);
	bool is_from_home = streq(rest, "~") || starts_with(rest, "~/");
	const char *start = *rest == '/' ? "" : is_from_home ? account->home : account->start;

	if (strlen(rest) != given.len ||
	    strlen(start) + (*start != '\0') + given.len > PATH_BYTES_MAX)
		return fail_as(err, ERROR_INVALID,
			       "\"%s\" must have no NUL, and at most %d bytes once it is absolute",
			       key, PATH_BYTES_MAX);
	rest += is_from_home;

	char *end = stpcpy(path, strcmp(start, "/") ? start : "");
	bool is_lexical = json_is_true(json_object_get(request, "lexical"));

	/* Otherwise a ".." stays, since only the kernel knows where it leads after a link. */
	for (size_t len; *(rest += strspn(rest, "/")); rest += len) {
		len = strcspn(rest, "/");
		if (is_lexical && len == 2 && starts_with(rest, ".."))
			end = memrchr(path, '/', (size_t)(end - path)) ?: path;
		else if (len > 1 || *rest != '.')
			end = mempcpy(stpcpy(end, "/"), rest, len);
	}
	stpcpy(end, end == path ? "/" : "");
	return true;
}

/* Both files begin their lines with NAME:PASSWORD:NUMBER. */
static const char *name_in(const char *path, struct account_name *latest, unsigned id)
{
	if (*latest->text && latest->id == id)
		return latest->text;

	scoped_file *file = fopen(path, "re");
	char line[LINE_BYTES];

	latest->id = id;
	while (file && fgets(line, sizeof(line), file)) {
		char *rest = line, *name = strsep(&rest, ":");

		if (strsep(&rest, ":") && rest && strtoul(rest, NULL, 10) == id) {
			snprintf(latest->text, sizeof(latest->text), "%.255s", name);
			return latest->text;
		}
	}
	snprintf(latest->text, sizeof(latest->text), "%u", id);
	return latest->text;
}

const char *account_user_name(struct account_name *latest, uid_t uid)
{
	return name_in("/etc/passwd", latest, uid);
}

const char *account_group_name(struct account_name *latest, gid_t gid)
{
	return name_in("/etc/group", latest, gid);
}
