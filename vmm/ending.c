#include "vmm/ending.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

struct ending {
	struct loop *loop;
	struct watch bell;
	atomic_bool has_come;

	pthread_mutex_t lock;
	enum vmm_end end;
	char message[VMM_MESSAGE_BYTES];
	uint64_t console_total;
	char console[CONSOLE_TAIL_BYTES]; /* a ring */
};

/* Whoever turns the loop looks at ending_has_come() after each turn. */
static void woken(struct watch *watch, uint32_t events)
{
	(void)watch;
	(void)events;
}

struct ending *ending_new(struct loop *loop, struct error *err)
{
	struct ending *ending = NEW(struct ending);

	ending->loop = loop;
	ending->bell.ready = woken;
	pthread_mutex_init(&ending->lock, NULL);
	if (loop_add_bell(loop, &ending->bell, err))
		return ending;
	ending_free(ending);
	return NULL;
}

void ending_free(struct ending *ending)
{
	loop_close(ending->loop, &ending->bell);
	free(ending);
}

void ending_declare(struct ending *ending, enum vmm_end end, const char *format, ...)
{
	scoped_lock(&ending->lock);
	va_list args;

	if (ending->has_come)
		return;
	va_start(args, format);
	vsnprintf(ending->message, sizeof(ending->message), format, args);
	va_end(args);
	ending->end = end;
	ending->has_come = true;
	loop_ring(ending->bell.fd);
}

bool ending_has_come(const struct ending *ending)
{
	return ending->has_come;
}

void ending_note_console(struct ending *ending, char byte)
{
	scoped_lock(&ending->lock);

	if (byte != '\r')
		ending->console[ending->console_total++ % CONSOLE_TAIL_BYTES] = byte;
}

uint32_t ending_console_tail(struct ending *ending, char tail[CONSOLE_TAIL_BYTES])
{
	scoped_lock(&ending->lock);
	uint32_t len = (uint32_t)MIN(ending->console_total, CONSOLE_TAIL_BYTES);

	for (uint32_t i = 0; i < len; i++)
		tail[i] = ending->console[(ending->console_total - len + i) % CONSOLE_TAIL_BYTES];
	return len;
}

void ending_report(struct ending *ending, struct vmm_report *report)
{
	*report = (struct vmm_report){ 0 };
	report->console_len = ending_console_tail(ending, report->console);

	scoped_lock(&ending->lock);

	report->end = ending->end;
	snprintf(report->message, sizeof(report->message), "%s", ending->message);
}
