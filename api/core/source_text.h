/* Undoes what editors do to a script that its interpreter would trip over. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

/* Removes a byte order mark, and converts UTF-16 or UTF-32 that has one to UTF-8. */
bool source_text_decode(struct buf *code, struct error *err);

/* If the first line ends in CRLF, makes that LF: in the first line alone, or in all of them. */
void source_text_fix_line_ends(struct buf *code, bool all_lines);
