/*
 * The thread that ends VMMs: at their deadline, whatever their user is blocked on, and off the
 * request's path when their user is done. Any thread may call.
 */
#pragma once

#include "common/clock.h"
#include "common/error.h"

struct supervisor *supervisor_start(struct error *err);

/* Waits for every ward to be gone. All must have been released. */
void supervisor_stop(struct supervisor *supervisor);

/* Takes the pidfd of a child of this process. */
struct ward *supervisor_adopt(struct supervisor *supervisor, int pidfd);

/* It is killed then, unless this is called again first. */
void ward_set_deadline(struct ward *ward, int64_t deadline);
bool ward_has_expired(const struct ward *ward);

void ward_kill(const struct ward *ward);

/* Kills and frees it. Once its memory is back with the host, `gone` is called, unless it is NULL.
 */
void ward_release(struct ward *ward, void (*gone)(void *context), void *context);
