/*
 * Sends the user's browser to a URL that holds a secret.
 *
 * Every user of the host can read a program's arguments, so the browser is given another URL: that
 * of a loopback port which redirects once, and only a connection of this user's.
 */
#pragma once

#include "common/error.h"

/*
 * Runs $BROWSER, or else xdg-open if there is a display. True once the redirect has been fetched.
 */
bool browser_open(const char *url, struct error *err);
