/* A file that takes its name only when it is whole and on disk. Until then the old one stays. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

struct draft {
	int fd;
	const char *path;
	char *spare_path; /* of the draft, and after an exchange of the file that it replaced */
	enum { DRAFT_ASIDE, DRAFT_EXCHANGED, DRAFT_RENAMED } place;
};

/* `path` must outlive it, and be a regular file if it exists. */
struct draft *draft_new(const char *path, struct error *err);
void draft_free(struct draft *draft);
DEFINE_SCOPED(draft, draft_free);

/* Gives both their names, or neither. */
bool draft_publish_pair(struct draft *first, struct draft *second, struct error *err);
