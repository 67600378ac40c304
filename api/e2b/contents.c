#include "api/e2b/contents.h"

#include <string.h>

#include "api/e2b/control/request.h"
#include "api/e2b/token.h"
#include "api/v1/times.h"
#include "api/v1/workspace_get.h"
#include "api/v1/workspace_put.h"
#include "api/v1/workspaces.h"
#include "common/agent_protocol.h"

#define ENTRIES_MAX 100000 /* in one listing */
#define PERMISSIONS 0777

bool contents_admit(struct exchange *exchange, const struct route *route, struct error *err)
{
	scoped_buf path = { 0 };
	scoped(workspace) *volume = route ? workspaces_find_id(core_of(exchange)->workspaces, NULL,
							       exchange->params[0], err)
					  : NULL;

	if (!volume)
		return !route;

	struct tenant *tenant = volume->packs.tenant;

	if (!token_is(access_bearer(exchange), tenant, TOKEN_VOLUME, volume->id))
		return fail_as(err, ERROR_UNAUTHORIZED, "the volume's token is missing or wrong");
	exchange_query_bytes(exchange, "path", &path);
	if (path.len == 0 || strlen(path.data) != path.len)
		return fail_as(err, ERROR_INVALID, "give a \"path\", without a NUL");
	free(exchange->params[0]);
	exchange->params[0] = xstrdup(volume->name);
	exchange->params[1] = xstrdup(buf_text(&path));
	return access_enter(
		exchange,
		&(struct caller){ ROLE_TENANT, "volume-token", .scope = tenant, .tenant = tenant },
		err);
}

/* A workspace has one time for a file, and no owner: in a sandbox all is the user's. */
static json_t *describe_entry(struct view *view, const struct tree_entry *entry, struct error *err)
{
	scoped_json *own = view_describe(view, entry, err);
	const struct inode *inode = &entry->inode;
	scoped_heap char *path = xasprintf("/%s", entry->path);
	int64_t seconds = MIN(MAX(inode->mtime_s, 0), UINT32_MAX);
	scoped_json *time = time_to_json(SECONDS(seconds) + inode->mtime_ns / 1000000);

	if (!own)
		return NULL;
	return json_pack("{so so ss sI si si si sO sO sO sO*}", "name",
			 json_text(strrchr(path, '/') + 1), "path", json_text(path), "type",
			 json_get_text(own, "type") ?: "file", "size", inode->content.len, "mode",
			 inode->mode, "uid", GUEST_UID, "gid", GUEST_UID, "atime", time, "mtime",
			 time, "ctime", time, "target", json_object_get(own, "target"));
}

/* The latest version, which the caller frees, and in it the entry that the request names. */
static struct view *look_up(const struct exchange *exchange, struct tree_entry *entry,
			    struct error *err)
{
	scoped(view) *view = workspaces_view(exchange, NULL, err);
	char path[PATH_BYTES_MAX + 1];

	return view && workspaces_path(exchange, path, err) && view_find(view, path, entry, err)
		       ? take(view)
		       : NULL;
}

static bool reply_entry(struct exchange *exchange, unsigned status, struct error *err)
{
	struct tree_entry entry;
	scoped(view) *view = look_up(exchange, &entry, err);
	json_t *object = view ? describe_entry(view, &entry, err) : NULL;

	return object && reply_json(exchange, status, object);
}

static bool stat_path(struct exchange *exchange, struct error *err)
{
	return reply_entry(exchange, 200, err);
}

static uint64_t depth_of(const char *path)
{
	uint64_t depth = *path != '\0';

	for (; *path; path++)
		depth += *path == '/';
	return depth;
}

static bool list_folder(struct exchange *exchange, struct error *err)
{
	scoped_json *query = exchange_query(exchange);
	scoped_json *entries = json_array();
	struct tree_entry top, entry = { 0 };
	scoped(view) *view = look_up(exchange, &top, err);
	uint64_t depth = 1, held = 0;

	if (!view || !query_count(query, "depth", 1, PATH_BYTES_MAX, &depth, err))
		return false;
	if (top.inode.kind != INODE_FOLDER)
		return fail_as(err, ERROR_INVALID, "/%.700s is not a folder", top.path);
	while (view_walk(view, top.path, depth > 1, &entry, err)) {
		if (!entry.inode.kind)
			return reply_json(exchange, 200, take(entries));
		if (depth_of(entry.path) > depth_of(top.path) + depth)
			continue;
		if (json_array_size(entries) == ENTRIES_MAX)
			return fail_as(err, ERROR_TOO_LARGE,
				       "that is over %d entries; /v1/workspaces lists in pages",
				       ENTRIES_MAX);

		json_t *object = describe_entry(view, &entry, err);

		held += JSON_MEMBER_BYTES * json_object_size(object) +
			json_dumpb(object, NULL, 0, 0);
		if (json_array_append_new(entries, object) < 0 ||
		    !exchange_hold(exchange, held, err))
			break;
	}
	return false;
}

static bool check_owner(uint64_t uid, uint64_t gid, struct error *err)
{
	return (uid == GUEST_UID && gid == GUEST_UID) ||
	       e2b_unsupported("owners in a volume", "every \"uid\" and \"gid\" is 1000", err);
}

/* Fills in the path and, if the query has one, the mode. Leaves `force` alone if it has none. */
static bool parse_new(const struct exchange *exchange, struct file_entry *entry, bool *force,
		      struct error *err)
{
	scoped_json *query = exchange_query(exchange);
	uint64_t uid = GUEST_UID, gid = GUEST_UID, mode = entry->mode;

	if (!query_count(query, "mode", 0, PERMISSIONS, &mode, err))
		return false;
	entry->mode = (unsigned)mode;
	return workspaces_path(exchange, entry->path, err) &&
	       (*entry->path || fail_as(err, ERROR_CONFLICT, "/ is the volume's top folder")) &&
	       query_count(query, "uid", 0, UINT32_MAX, &uid, err) &&
	       query_count(query, "gid", 0, UINT32_MAX, &gid, err) && check_owner(uid, gid, err) &&
	       query_flag(query, "force", force, err);
}

/* Its folder must be there, and it must not. */
static bool check_vacant(const struct exchange *exchange, const char *path, struct error *err)
{
	const char *slash = strrchr(path, '/');
	scoped_heap char *folder = xasprintf("%.*s", slash ? (int)(slash - path) : 0, path);
	scoped(view) *view = workspaces_view(exchange, NULL, err);
	struct tree_entry found;

	if (!view || !view_find(view, folder, &found, err))
		return false;
	if (view_find(view, path, &found, err))
		return fail_as(err, ERROR_CONFLICT, "/%.700s exists; ask for \"force\"", path);
	return err->kind == ERROR_NOT_FOUND;
}

static bool begin_new(struct exchange *exchange, struct file_entry *entry, bool force,
		      struct error *err)
{
	return parse_new(exchange, entry, &force, err) &&
	       (force || check_vacant(exchange, entry->path, err)) &&
	       workspace_put_entry(exchange, entry, err);
}

static bool begin_file(struct exchange *exchange, struct error *err)
{
	return begin_new(exchange, &(struct file_entry){ .type = FILE_REGULAR, .mode = 0644 }, true,
			 err);
}

static bool end_new(struct exchange *exchange, struct error *err)
{
	scoped_json *report = workspace_put_commit(exchange, err);

	return report && reply_entry(exchange, 201, err);
}

static bool make_folder(struct exchange *exchange, struct error *err)
{
	return begin_new(exchange, &(struct file_entry){ .type = FILE_DIRECTORY, .mode = 0755 },
			 false, err) &&
	       end_new(exchange, err);
}

static bool commit(const struct exchange *exchange, struct view *view, struct draft *draft,
		   const char *action, struct error *err)
{
	scoped_json *report = workspaces_commit(exchange, view, draft, action, err);

	return report != NULL;
}

static bool set_mode(const struct exchange *exchange, struct view *view,
		     const struct tree_entry *found, unsigned mode, struct error *err)
{
	scoped_json *object = view_describe(view, found, err);
	scoped(draft) *draft = draft_new(view, DRAFT_REFUSE);
	struct file_entry entry;

	if (!object || !file_entry_from_json(&entry, object, err))
		return false;
	entry.mode = mode;
	return (entry.type == FILE_REGULAR ? draft_put_from(draft, &entry, view, found->path, err)
					   : draft_put(draft, &entry, err)) &&
	       commit(exchange, view, draft, "put", err);
}

static bool update_path(struct exchange *exchange, struct error *err)
{
	scoped_json *body = request_body(exchange, FIELDS("uid", "gid", "mode"), err);
	struct tree_entry found;
	scoped(view) *view = body ? look_up(exchange, &found, err) : NULL;
	uint32_t uid = GUEST_UID, gid = GUEST_UID, mode = view ? found.inode.mode : 0;

	return view && field_count(body, "uid", 0, UINT32_MAX, &uid, err) &&
	       field_count(body, "gid", 0, UINT32_MAX, &gid, err) && check_owner(uid, gid, err) &&
	       field_count(body, "mode", 0, PERMISSIONS, &mode, err) &&
	       (mode == found.inode.mode || set_mode(exchange, view, &found, mode, err)) &&
	       reply_entry(exchange, 200, err);
}

static bool remove_path(struct exchange *exchange, struct error *err)
{
	struct tree_entry found;
	scoped(view) *view = look_up(exchange, &found, err);
	scoped(draft) *draft = view ? draft_new(view, DRAFT_REFUSE) : NULL;

	return draft && draft_remove(draft, found.path, err) &&
	       commit(exchange, view, draft, "delete", err) && reply_empty(exchange, 204);
}

#define IN "/volumecontent/{id}"

const struct route contents_routes[] = {
	{ "GET", IN "/file", .handle = workspace_get_latest },
	{ "PUT", IN "/file", end_new, .begin = begin_file, .take_bytes = workspace_put_bytes },
	{ "GET", IN "/dir", .handle = list_folder },
	{ "POST", IN "/dir", .handle = make_folder },
	{ "GET", IN "/path", .handle = stat_path },
	{ "PATCH", IN "/path", .handle = update_path },
	{ "DELETE", IN "/path", .handle = remove_path },
	{ 0 },
};
