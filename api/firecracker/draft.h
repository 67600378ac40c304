/* A file that takes its name only when it is whole and on disk. Until then the old one stays. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

struct draft {
	int fd;
	char *path;
	char *spare_path; /* of the draft, and after an exchange of the file that it replaced */
	enum { DRAFT_ASIDE, DRAFT_EXCHANGED, DRAFT_RENAMED } place;
};

/* If `name` exists it must be a regular file, or a symbolic link to one, which is followed. */
struct draft *draft_new(const char *name, struct error *err);
void draft_free(struct draft *draft);
DEFINE_SCOPED(draft, draft_free);

/* Gives both their names, or neither. */
bool draft_publish_pair(struct draft *first, struct draft *second, struct error *err);
