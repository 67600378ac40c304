/* What the daemon tells systemd, by the protocol of sd_notify(3). */
#pragma once

/* Does nothing unless NOTIFY_SOCKET is set. A failure is logged. */
void service_manager_report_ready(void);
