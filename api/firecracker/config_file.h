/* Firecracker's --config-file. */
#pragma once

#include "api/firecracker/instance.h"

/* Sets all that the file says. The caller holds the lock. An error gives the file and the line. */
bool config_file_apply(struct instance *instance, const char *path, struct error *err);
