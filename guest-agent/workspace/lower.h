/*
 * A version of a workspace as a read-only FUSE file system, which fetches only what is asked for.
 */
#pragma once

#include "common/error.h"
#include "guest-agent/workspace/link.h"

/* Mounts it on the folder `target`, and serves it from a thread for as long as the guest lives. */
bool lower_mount(const char *target, struct host_link *link, struct error *err);
