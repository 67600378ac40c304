#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/io.h"
#include "common/text.h"

void log_line(const char *format, ...)
{
	char message[KiB(8)];
	scoped_buf line = { 0 };
	struct error ignored;
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	buf_add_text(&line, program_invocation_short_name);
	buf_add_text(&line, ": ");
	text_add_printable(&line, message, strlen(message));
	buf_add_text(&line, "\n");
	io_write(STDERR_FILENO, line.data, line.len, WAIT_FOREVER, &ignored);
}
