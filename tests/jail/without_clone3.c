/* without-clone3 PROGRAM...: runs it as a container runtime would, with clone3 refused. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc > 1 &&
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0) == 0 &&
	    seccomp_load(filter) == 0)
		execvp(argv[1], argv + 1);
	perror("without-clone3");
	return 1;
}
