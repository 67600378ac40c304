/*
 * The stamp in a home says that a command started its daemon, and from how new a build. A daemon
 * without one was started by hand, and is nobody's to replace.
 */
#pragma once

#include "cli/site.h"

/* Stamps the home for this process, which is about to become its daemon. */
bool stamp_write(const struct site *site, struct error *err);

/* Removes a stamp that an earlier daemon left, for the same. */
void stamp_remove_stale(const struct site *site);

/* Whether there is a stamp, and the installation has become newer than it. */
bool stamp_is_outdated(const struct site *site);
