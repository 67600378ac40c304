/* The whole of the user's terminal, for a command that draws it again and again. */
#pragma once

#include "common/error.h"
#include "common/scope.h"

/* From now on a signal that would end the process ends screen_wait() instead. */
struct screen *screen_open(struct error *err);

/* Puts back what was there before. */
void screen_close(struct screen *screen);
DEFINE_SCOPED(screen, screen_close);

/* Begins a picture on standard output, and returns its height. Long lines are cut off. */
size_t screen_clear(void);

/* Shows it for `ms`, or until the window changes. False if the user wants to leave. */
bool screen_wait(struct screen *screen, int ms);
