/* The files and folders that -f sends into a VM. */
#pragma once

#include "cli/args.h"

/*
 * Takes each -f PATH[:DEST] and checks that PATH can be read and DEST is allowed.
 *
 * DEST is the copy's name, by default PATH's last part. One that ends in "/" is the folder to put
 * the copy in. A folder whose name would be "." has its contents spread in the working directory.
 */
struct copy_in *copy_in_plan(const struct args *args, struct error *err);
void copy_in_free(struct copy_in *plan);
DEFINE_SCOPED(copy_in, copy_in_free);

/*
 * Writes it all to `sock` as frames. A link that was named is followed; one inside a folder is sent
 * as a link. Secrets and special files inside a folder are left out, with a note.
 */
bool copy_in_send(const struct copy_in *plan, int sock, struct error *err);
