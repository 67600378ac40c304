/* The emulated computer: a QEMU process, and the end of what its console has shown. */
#pragma once

#include "emulated-host/relay/options.h"

/* Boots it, with the state disk in the options' home. The caller owns `*link_fd`. */
struct qemu *qemu_start(const struct relay_options *options, int *link_fd, struct error *err);

/* Pulls the plug. */
void qemu_free(struct qemu *qemu);
DEFINE_SCOPED(qemu, qemu_free);

/* Call qemu_read_console() whenever this is readable. */
int qemu_console_fd(const struct qemu *qemu);
void qemu_read_console(struct qemu *qemu);

/* Ends QEMU if need be, and logs `cause`, how QEMU ended and the console's last lines. */
void qemu_report_failure(struct qemu *qemu, const struct error *cause);
