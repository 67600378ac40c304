/* What each request of vmm_protocol.h does. control.c sees to the connections. */
#pragma once

#include "vmm/vm.h"

/* What lasts from one request to the next. */
struct tenure {
	struct ending *ending;
	struct vm *vm;	    /* NULL if the host has no KVM for us, or the jail failed */
	struct error no_vm; /* why; the first caller is told */
	bool is_made, is_lasting;
	int64_t thrifty_at; /* for vm_be_thrifty() */
	int64_t deadline;
	bool only_stop; /* at the deadline */
};

struct exchange {
	int *socket; /* an operation that keeps it makes it -1 */
	struct vmm_request request;
	struct unix_fds fds;
	struct buf body;
	struct vmm_reply reply;
	struct buf answer;
};

/* Reads a request that has arrived on the socket, and fills in its reply and answer. */
void operation_serve(struct tenure *tenure, struct exchange *call);
