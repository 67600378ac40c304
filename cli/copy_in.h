/* The files and folders that are sent to a VM or a workspace. */
#pragma once

#include "cli/args.h"

enum copy_in_verdict {
	COPY_IN_TAKE,
	COPY_IN_SKIP,
	COPY_IN_ENTER, /* a folder that is made only if something in it is taken */
};

struct copy_in_rules {
	/* Is asked about all that lies inside a folder; or NULL. */
	enum copy_in_verdict (*judge)(const void *context, const char *path, bool is_folder);
	const void *context;
	int mode; /* for every file and folder */
};

#define COPY_IN_OWN_MODES (-1)
#define COPY_IN_USUAL_RULES ((struct copy_in_rules){ .mode = COPY_IN_OWN_MODES })

/* A plan that has no sources yet. */
struct copy_in *copy_in_new(struct copy_in_rules rules);

/*
 * Each adds one: as copy_in_single() or as an -f below, or a file of `text`, which is not copied.
 */
bool copy_in_add(struct copy_in *plan, const char *path, const char *dest, struct error *err);
bool copy_in_add_option(struct copy_in *plan, const char *spec, struct error *err);
void copy_in_add_text(struct copy_in *plan, const char *dest, const char *text);

/* How many sources it has, and how many of those are no folders. */
size_t copy_in_count(const struct copy_in *plan);
size_t copy_in_count_files(const struct copy_in *plan);

/* About how many bytes they have. A pipe has none. */
uint64_t copy_in_size(const struct copy_in *plan);

/* Changes the `dest` of the first. */
void copy_in_rename(struct copy_in *plan, const char *dest);

/*
 * Takes each -f PATH[:DEST] and checks that PATH can be read and DEST is allowed.
 *
 * DEST is the copy's name, by default PATH's last part. One that ends in "/" is the folder to put
 * the copy in. A folder whose name would be "." has its contents spread in the working directory.
 */
struct copy_in *copy_in_plan(const struct args *args, struct error *err);

/* One file or folder, whose copy has the path `dest`. Here and below, "-" is standard input. */
struct copy_in *copy_in_single(const char *path, const char *dest, struct error *err);

/* Checks that `path` can be read. */
bool copy_in_probe(const char *path, bool *is_folder, struct error *err);

/* The last name in `path`, which the caller frees. It is "." for a folder that goes unnamed. */
char *copy_in_name(const char *path);

void copy_in_free(struct copy_in *plan);
DEFINE_SCOPED(copy_in, copy_in_free);

/*
 * Writes it all to `sock` as frames. A link that was named is followed; one inside a folder is sent
 * as a link. Secrets and special files inside a folder are left out, with a note. A daemon
 * speaks meanwhile only to refuse, so that is ERROR_CLOSED at once.
 */
bool copy_in_send(const struct copy_in *plan, int sock, struct error *err);
