/* Disk space that is set aside, so that on a full disk there is still some to give. */
#pragma once

#include "common/util.h"

/* Fills the file at `path` up to its usual size, as far as there is room. */
void ballast_take_on(const char *path);

/* Gives some of it back to the disk. False if there is none left. */
bool ballast_drop_some(const char *path);
