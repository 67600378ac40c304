/* What is done to a lasting sandbox's VM and its guest, for whoever has the turn. */
#pragma once

#include "api/lasting/lasting.h"

/* Sets its message. Keys for dashboards see that, so it has no guest's words or names of files. */
void guest_note_failure(struct lasting *lasting, const struct error *err);

/* Makes the seated VM ready, with its network and its workspace. */
bool guest_wake(struct lasting *lasting, const struct waking *waking, struct error *err);

/* The same for a VM that has only been stopped, or left by another daemon. */
bool guest_rouse(struct lasting *lasting, struct error *err);

/* Puts its terms' network in force, if it has a VM. */
bool guest_connect_network(struct lasting *lasting, struct error *err);

/* Has the VMM keep the sandbox's deadline, so that it holds with no daemon too. */
bool guest_keep_deadline(struct lasting *lasting, struct error *err);

/* The same. If it cannot, the sandbox is stopped. */
void guest_insist_on_deadline(struct lasting *lasting);

/*
 * Stops the guest's commands, and commits what they wrote to the workspace. With `trim`, its disk
 * drops the blocks of deleted files.
 */
bool guest_settle(struct lasting *lasting, enum sandbox_state meanwhile, bool trim,
		  struct error *err);

/* After that, or a checkpoint, whatever their outcome: puts it back in the state that it `was`. */
void guest_go_on(struct lasting *lasting, enum sandbox_state was);

/* Whether it can have writes to its workspace that are not committed. */
bool guest_may_have_writes(const struct lasting *lasting);
