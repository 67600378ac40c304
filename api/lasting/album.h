/* What tenants have saved under a name for new VMs to start from. Any thread may call. */
#pragma once

#include "api/lasting/census.h"

/* All kinds share one tenant's names. */
enum album_kind { ALBUM_SNAPSHOT, ALBUM_TEMPLATE, ALBUM_PACKAGES, ALBUM_KIND_COUNT };

/* It never changes once it is stored, and lasts as long as it is held. */
struct album_entry {
	enum album_kind kind;
	struct heritage heritage;

	/*
	 * "id", "name", "created_at" in ms, "cpus", "memory_mib", "disk_mib", "memory", and what
	 * its maker added. One that has a "parent" leaves the album with the entry of that id.
	 */
	json_t *about;
};

/* Brings back what is stored. */
struct album *album_open(struct core *core, struct error *err);

/* Leaves that for the next daemon. Nobody may be using it. */
void album_close(struct album *album);

/* Each of the next three returns a hold. */

/*
 * A new entry, which keeps the name until it is stored or released. ERROR_CONFLICT if another has
 * that, except that a template is to replace a stored one.
 */
struct album_entry *album_reserve(struct album *album, const struct tenant *tenant,
				  enum album_kind kind, const char *name, struct error *err);

struct album_entry *album_find(struct album *album, const struct tenant *tenant, const char *name,
			       struct error *err);
struct album_entry *album_entry_hold(struct album_entry *entry);

void album_entry_release(struct album_entry *entry);
DEFINE_SCOPED(album_entry, album_entry_release);

/* Takes `about`, and what `heritage` holds, whose checkpoint is a kept one. */
bool album_store(struct album_entry *entry, struct heritage *heritage, json_t *about,
		 struct error *err);

bool album_entry_is_listed(struct album_entry *entry);

/* Its `about`. Unless it is a snapshot, also "stored_bytes", "env" and its defaults. */
json_t *album_entry_tell(const struct album_entry *entry);

/* Package sets have a limit of their own, and are left out. */
void album_count(struct album *album, const struct tenant *tenant, struct census *census);

/*
 * As they are told of. The oldest comes first; of package sets, the one that was used longest ago.
 */
json_t *album_list(struct album *album, const struct tenant *tenant, enum album_kind kind);

/* Returns what was told of it. A package set may also be named by its id. */
json_t *album_remove(struct album *album, const struct tenant *tenant, enum album_kind kind,
		     const char *name, struct error *err);
bool album_remove_all(struct album *album, const struct tenant *tenant, struct error *err);
