/* One jailed VMM, with a launcher of its own. It ends with this process, however that ends. */
#pragma once

#include "common/scope.h"
#include "common/unix.h"
#include "common/vmm_protocol.h"

/* An operation of vmm_protocol.h. What it does not have is left zeroed. */
struct vmm_call {
	struct vmm_request request; /* but for its version */
	struct iovec body, answer;
	struct unix_fds fds;
};

/* Starts one, whose first operation is `making`. Every wait ends if `cancel_fd` hangs up. */
struct vmm *vmm_start(const struct vmm_call *making, int cancel_fd, struct error *err);

/* Kills it, and returns when it has let go of every file. */
void vmm_stop(struct vmm *vmm);
DEFINE_SCOPED(vmm, vmm_stop);

/* Any thread may call these. The second does not wait to hear how it went. */
bool vmm_call(const struct vmm *vmm, const struct vmm_call *call, struct error *err);
bool vmm_tell(const struct vmm *vmm, const struct vmm_call *call, struct error *err);

enum vmm_fate { VMM_LIVES, VMM_SHUT_DOWN, VMM_BROKE, VMM_BROKE_FILTER };

/* Never waits; ask after a SIGCHLD. If it broke, `why` says how. */
enum vmm_fate vmm_fate(const struct vmm *vmm, struct error *why);
