/*
 * Sets up vsock connections, in a thread of its own. Their bytes go straight through the VMM.
 *
 * A program on the host connects to the door and writes "CONNECT 52\n" to reach the guest's
 * port 52. A guest that connects to the host's port 52 reaches whatever listens on the door's path
 * plus "_52".
 */
#pragma once

#include "api/firecracker/host_files.h"
#include "api/firecracker/vmm.h"

/* Takes `dial_sock`, whose other end is the VMM's. The other two must outlive it. */
struct switchboard *switchboard_start(const struct vmm *vmm, const struct socket_file *door,
				      int dial_sock, struct error *err);
void switchboard_stop(struct switchboard *board);
