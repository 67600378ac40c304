/* A server that answers 304 to whatever it reads, and so shows what a poll costs at the least. */
#pragma once

#include "common/error.h"

/* It has a process of its own, as the daemon does, which ends with the calling thread. */
bool dummy_start(const char *socket_path, struct error *err);
