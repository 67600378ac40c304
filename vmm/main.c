/* mayfly-vmm: runs one VM. The daemon starts it, through the launcher. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "common/log.h"
#include "vmm/control.h"
#include "vmm/jail/jail.h"
#include "vmm/probe.h"

static bool try_jail(const struct jail_plan *plan, struct error *err)
{
	return jail_prepare(err) && jail_enter(plan, err) &&
	       jail_filter(plan, JAIL_DEVICE_THREAD, err);
}

static int run(int argc, char **argv)
{
	bool is_trial = argc == 4 && streq(argv[1], "--try-jail");
	struct jail_plan plan;
	struct error err;

	if (argc == 2 && streq(argv[1], "--probe"))
		return probe_kvm();
	if (!is_trial && (argc != 4 || !streq(argv[1], "--serve"))) {
		log_line("this program is started by mayflyd; `--probe` tests whether KVM works");
		return 125;
	}
	if (jail_plan_parse(&plan, argv + 2, &err) &&
	    (is_trial ? try_jail(&plan, &err) : control_serve(VMM_LISTENER_FD, &plan, &err)))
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
