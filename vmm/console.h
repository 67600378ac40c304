/*
 * The host's end of a serial line: a socket, with a buffer each way so that a vCPU never waits for
 * it. Output that finds the buffer full is lost. Input stays in the socket until there is room.
 */
#pragma once

#include "common/loop.h"

#define CONSOLE_OUTPUT_BYTES KiB(64)

/* Takes `fd`, a Unix stream socket that does not block. */
struct console *console_new(struct loop *loop, int fd, struct error *err);
void console_free(struct console *console);

/* Has the loop call `notify`, with no lock held, when input has come. */
void console_on_input(struct console *console, void (*notify)(void *context), void *context);

/* Any thread may call these two. The second returns how many bytes there were. */
void console_put(struct console *console, uint8_t byte);
size_t console_take(struct console *console, uint8_t *bytes, size_t room);

/* Sends what the socket takes, without waiting for the loop's next turn. */
void console_flush(struct console *console);
