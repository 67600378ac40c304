/* Bytes that ought to be UTF-8, and may not be. */
#pragma once

#include "common/buf.h"

bool text_is_utf8(const char *bytes, size_t len);

/* Adds `bytes` to `out`, with U+FFFD in place of each byte that is no part of a character. */
void text_add_repaired(struct buf *out, const char *bytes, size_t len);

/*
 * The same, but control characters other than newline and tab become \xNN, and those that reorder
 * text \uNNNN: safe on a terminal.
 */
void text_add_printable(struct buf *out, const char *bytes, size_t len);

/* How many bytes at the end, from 0 to 3, begin a character that more bytes could complete. */
size_t text_unfinished_tail(const char *bytes, size_t len);
