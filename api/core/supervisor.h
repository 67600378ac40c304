/*
 * The thread that ends VMMs: at their deadline, whatever their user is blocked on, and off the
 * request's path when their user is done. Any thread may call.
 */
#pragma once

#include "api/core/launcher.h"
#include "common/io.h"

struct supervisor *supervisor_start(struct error *err);

/* Waits for every ward to be gone. All must have been released or left. */
void supervisor_stop(struct supervisor *supervisor);

/* Takes a process with its descriptors. A child of this one is not reaped until it is released. */
struct ward *supervisor_adopt(struct supervisor *supervisor, const struct vmm_process *process);
const struct vmm_process *ward_process(const struct ward *ward);

/* It is killed then, unless this is called again first. */
void ward_set_deadline(struct ward *ward, int64_t deadline);
bool ward_has_expired(const struct ward *ward);

bool ward_signal(const struct ward *ward, int signal);
void ward_kill(const struct ward *ward);

/* Waits for it to die, and says whether its seccomp filter killed it. Only a parent is told. */
bool ward_broke_filter(const struct ward *ward, struct wait wait);

/* Calls `gone` once it is dead, and so its memory is back with the host, released or not. */
void ward_when_gone(struct ward *ward, void (*gone)(void *context), void *context);

/* After ward_when_gone(): the moment of its death, or else now. */
int64_t ward_lived_until(const struct ward *ward);

/* All that it has used. Once somebody else has reaped it, what was last seen. */
int64_t ward_cpu_ms(struct ward *ward);

/* What ward_cpu_ms() last found, and when; zeroed before that. It costs no system call. */
struct cpu_reading {
	int64_t ms, at;
};

struct cpu_reading ward_last_cpu(const struct ward *ward);

/* Kills and frees it. */
void ward_release(struct ward *ward);

/* Frees it and lets it live. Its `gone` is called now, unless it has been. */
void ward_leave(struct ward *ward);
