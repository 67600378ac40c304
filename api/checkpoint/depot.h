/*
 * The files that lasting machines and checkpoints stand on, in one flat folder. None changes once
 * it is whole. Claims on them are counted in memory alone: each daemon claims anew what its
 * descriptions name, and then sweeps. Any thread may call.
 */
#pragma once

#include "api/core/tenant.h"
#include "api/store/blobs.h"
#include "common/scope.h"

struct depot *depot_open(const char *dir, struct error *err);

/* Removes nothing, claimed or not. */
void depot_close(struct depot *depot);

struct blobs *depot_blobs(const struct depot *depot);

/* Removes what nobody has claimed. Until then, no file is removed with its last claim. */
void depot_sweep(struct depot *depot);

/*
 * Each of the next three returns a claim. A file counts once against its `tenant`, if it has one.
 */

/* A file that an earlier daemon made, whether or not it is still there. */
struct depot_file *depot_claim(struct depot *depot, const char *name, struct tenant *tenant,
			       struct error *err);

/* An empty file with a new name, for depot_file_append(). */
struct depot_file *depot_create(struct depot *depot, const char *kind, struct tenant *tenant,
				struct error *err);

/* A link to the open file `fd`, or else a copy. It is the same one each time. */
struct depot_file *depot_pin(struct depot *depot, const char *kind, int fd, struct error *err);

/*
 * Says that an image is one of today's, and returns its name. Its copy stays without a claim, and
 * reading that gives `fd`, so that all VMs share one page cache. `fd` must stay open as long as VMs
 * start.
 */
const char *depot_add_image(struct depot *depot, int fd, struct error *err);

/* The `kind` of an image. It is never linked, since an upgrade may overwrite it in place. */
#define DEPOT_IMAGE "image"

/* Another claim. */
struct depot_file *depot_file_share(struct depot_file *file);

void depot_file_release(struct depot_file *file);
DEFINE_SCOPED(depot_file, depot_file_release);

/* For its maker, until it calls depot_file_finish(). ERROR_QUOTA if its tenant has no room. */
bool depot_file_append(struct depot_file *file, const void *bytes, size_t len, struct error *err);
void depot_file_allow_overdraft(struct depot_file *file, uint64_t bytes);
void depot_file_finish(struct depot_file *file);

/* Makes it survive the host's death. */
bool depot_file_sync(struct depot_file *file, struct error *err);

/* Returns a descriptor that can only read. */
int depot_file_read(const struct depot_file *file, struct error *err);

const char *depot_file_name(const struct depot_file *file);

/* These two are for a tenant's file. Its key serves no other. */
uint64_t depot_file_bytes(const struct depot_file *file);
struct cipher_key depot_file_key(const struct depot_file *file);
