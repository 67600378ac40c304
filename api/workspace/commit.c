#include "api/workspace/commit.h"

#include "api/workspace/diff.h"
#include "api/workspace/merge.h"

/* Others wait while a commit syncs, so a pack of this size is synced before its turn as well. */
#define LARGE_PACK_BYTES MiB(1)

struct tally {
	struct change_counts counts;
	bool any;
};

static bool is_counted(const struct inode *inode)
{
	return inode->kind == INODE_FILE || inode->kind == INODE_LINK;
}

static bool count_change(void *context, const char *path, const struct inode *before,
			 const struct inode *after, struct error *err)
{
	struct tally *tally = context;

	(void)path;
	(void)err;
	tally->any = true;
	tally->counts.added += !is_counted(before) && is_counted(after);
	tally->counts.changed += is_counted(before) && is_counted(after);
	tally->counts.removed += is_counted(before) && !is_counted(after);
	return true;
}

/* Either may be NULL. */
static bool record(const struct workspace *workspace, const struct version *version,
		   struct pack_writer *writer, struct error *err)
{
	if (writer && !pack_sync(writer, err))
		return false;

	json_t *params = version ? workspace_seal_version(workspace, version)
				 : json_pack("{ss}", "workspace", workspace->id);

	if (writer)
		json_object_update_new(params,
				       json_pack("{ss sI}", "pack", pack_writer_name(writer).text,
						 "bytes", pack_size(writer)));

	bool recorded = db_change(workspace->db, "add_version", params, DB_DURABLE, err);

	/*
	 * After an I/O error the transaction may yet turn up. If not, the next start removes the
	 * pack.
	 */
	if (writer && (recorded || err->kind == ERROR_INTERNAL))
		pack_keep(writer);
	return recorded;
}

static bool has_room_after(const struct workspace *workspace, const struct version *latest,
			   struct error *err)
{
	struct version too_old;
	ssize_t count = workspace_list_versions(workspace, latest->number + 2 - VERSIONS_MAX,
						&too_old, 1, err);

	return count == 0 ||
	       (count > 0 &&
		fail_as(err, ERROR_QUOTA,
			"the workspace has %d versions; `mayfly workspace prune` forgets old ones",
			VERSIONS_MAX));
}

/* Makes `root` the version after `latest`, unless they have the same files. */
static bool advance(const struct workspace *workspace, const struct version *latest,
		    const struct tree_root *root, struct pack_writer *writer, struct commit *order,
		    struct error *err)
{
	struct version next = { .number = latest->number + 1,
				.created_wall_ms = wall_ms(),
				.root = *root };
	struct tally tally = { 0 };

	/* Only the counts depend on this, and a revert is the way out of a damaged version. */
	if (!diff_trees(&workspace->packs, &latest->root, root, count_change, &tally, err)) {
		if (err->kind != ERROR_DAMAGED)
			return false;
		tally.any = true;
	}
	next.counts = tally.counts;
	snprintf(next.action, sizeof(next.action), "%s", order->action);
	snprintf(next.author, sizeof(next.author), "%s", order->author);
	if (writer && (pack_size(writer) == 0 || !(tally.any || order->next_since)))
		writer = NULL;
	if ((tally.any && !has_room_after(workspace, latest, err)) ||
	    ((tally.any || writer) && !record(workspace, tally.any ? &next : NULL, writer, err)))
		return false;
	order->report = json_pack("{sI sI sI sI si s[]}", "version", latest->number + tally.any,
				  "added", next.counts.added, "changed", next.counts.changed,
				  "removed", next.counts.removed, "conflict_count", 0, "conflicts");
	return true;
}

/* Enough to compare all that was written a few times over, however small its files. */
static uint64_t chunks_to_compare(const struct tree_root *mine, const struct pack_writer *writer)
{
	return 4 * (mine->files + pack_size(writer) / PACK_CHUNK_BYTES) + GiB(1) / PACK_CHUNK_BYTES;
}

static bool merge_and_advance(const struct view *base, const struct tree_root *mine,
			      struct pack_writer *writer, struct conflicts *conflicts,
			      struct commit *order, struct error *err)
{
	struct workspace *workspace = base->workspace;
	scoped_lock(&workspace->commit_lock);
	struct version latest;

	if (!workspace_get_version(workspace, VERSION_LATEST, &latest, err))
		return false;
	if (!order->since && extent_same(&latest.root.node, &base->pin.root.node))
		return advance(workspace, &latest, mine, writer, order, err);

	scoped(tree) *result = tree_open(&workspace->packs, &latest.root, writer);
	struct merge merge = { .packs = &workspace->packs,
			       .base = &base->pin.root,
			       .mine = mine,
			       .theirs = &latest.root,
			       .result = result,
			       .conflicts = conflicts,
			       .overwrites = order->overwrites,
			       .chunks_to_compare = chunks_to_compare(mine, writer) };
	struct tree_root merged;

	return merge_changes(&merge, err) && tree_save(result, &merged, err) &&
	       advance(workspace, &latest, &merged, writer, order, err);
}

bool commit_tree(struct view *base, const struct tree_root *mine, struct pack_writer *writer,
		 struct conflicts *conflicts, struct commit *order, struct error *err)
{
	/* Pinned before its pack is recorded, and so before a collector can know of that. */
	scoped(view) *own =
		order->next_since ? view_of_root(base->workspace, base->version, mine) : NULL;

	if ((pack_size(writer) >= LARGE_PACK_BYTES && !pack_sync(writer, err)) ||
	    !merge_and_advance(base, mine, writer, conflicts, order, err))
		return false;
	conflicts_report(conflicts, order->report);
	if (order->next_since)
		*order->next_since = take(own);
	return true;
}

bool commit_revert(struct view *old, struct commit *order, struct error *err)
{
	struct workspace *workspace = old->workspace;
	scoped_lock(&workspace->commit_lock);
	struct version latest;

	return workspace_get_version(workspace, VERSION_LATEST, &latest, err) &&
	       advance(workspace, &latest, &old->pin.root, NULL, order, err);
}
