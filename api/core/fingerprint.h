/* What a snapshot depends on, written down so that a change shows. */
#pragma once

#include <sys/stat.h>

#include "common/buf.h"

/* The CPU's model and features, and the kernel, whose KVM decides which of them a guest gets. */
void fingerprint_add_host(struct buf *fingerprint);

/* A file's size and time. Reading all of an image would take longer than building a snapshot. */
void fingerprint_add_file(struct buf *fingerprint, const struct stat *file);
