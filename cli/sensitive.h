/*
 * What should not ride into a VM unnoticed inside a folder. This guards against an oversight: it
 * knows the usual places of secrets, not all of them.
 */
#pragma once

#include "common/util.h"

/* Whether a file or folder of this name usually holds secrets. */
bool sensitive_name(const char *name);

/* Whether a file that begins with these bytes holds a private key. */
bool sensitive_content(const char *bytes, size_t len);
