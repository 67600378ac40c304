/* The guest's serial port, joined to standard input and to an output. */
#pragma once

#include "common/error.h"

/*
 * Takes `sock`, whose other end is the VMM's. If standard input is our terminal, every key goes to
 * the guest from now on, Ctrl-C too.
 */
struct console *console_start(int sock, int output_fd, struct error *err);

/* Call it once the VMM is gone. Waits for the last output, and puts the terminal back. */
void console_stop(struct console *console);
