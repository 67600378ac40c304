/* mayfly-vmm: runs one VM. The daemon starts it, through the launcher. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/log.h"
#include "common/vmm_protocol.h"
#include "vmm/control.h"
#include "vmm/probe.h"

static int run(int argc, char **argv)
{
	struct error err;

	if (argc == 2 && streq(argv[1], "--probe"))
		return probe_kvm();
	if (argc != 2 || !streq(argv[1], "--serve")) {
		log_line("this program is started by mayflyd; `--probe` tests whether KVM works");
		return 125;
	}
	if (control_serve(VMM_LISTENER_FD, &err))
		return 0;
	log_line("%s", err.message);
	return 1;
}

int main(int argc, char **argv)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	int status = run(argc, argv);

	/* vCPUs may still be running, so nothing is taken apart under them. */
	fflush(stdout);
	_exit(status);
}
