/* How a VM ends, and its last words. Any thread may call these. */
#pragma once

#include "common/loop.h"
#include "common/vmm_protocol.h"

struct ending *ending_new(struct loop *loop, struct error *err);
void ending_free(struct ending *ending);

/* Ends the VM and wakes the loop. The first cause stands. */
void ending_declare(struct ending *ending, enum vmm_end end, const char *format, ...)
	PRINTF_LIKE(3, 4);

bool ending_has_come(const struct ending *ending);

/* Takes a byte from the guest's console. Only the last CONSOLE_TAIL_BYTES are kept. */
void ending_note_console(struct ending *ending, char byte);

/* Returns its length. */
uint32_t ending_console_tail(struct ending *ending, char tail[CONSOLE_TAIL_BYTES]);

void ending_report(struct ending *ending, struct vmm_report *report);
