#include "guest-agent/standby/handover.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/agent_protocol.h"

#define AGENT_FD 63 /* above all that an interpreter opens, so those have their usual numbers */

/* It outlives every frame of ours. */
struct farewell {
	pid_t pid;
	volatile uint64_t word;
};

void handover_give_up(const char *why)
{
	dprintf(STDERR_FILENO, "%s\n", why);
	_exit(EXIT_FAILURE);
}

char *handover_path_of(const char *name)
{
	Dl_info library;
	char *path = NULL;

	handover_require(dladdr((void *)handover_path_of, &library) &&
				 asprintf(&path, "%.*s%s",
					  (int)(basename(library.dli_fname) - library.dli_fname),
					  library.dli_fname, name) > 0,
			 "cannot find the standby's folder");
	return path;
}

/* What a child does may depend on its parent's real end. */
static bool has_had_children(void)
{
	struct rusage reaped;
	siginfo_t ignored;

	return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 ||
	       getrusage(RUSAGE_CHILDREN, &reaped) < 0 || reaped.ru_minflt > 0;
}

/* The first to be registered and so the last to run. All that exit() does later is to flush. */
static void bid_farewell(int code, void *arg)
{
	struct farewell *farewell = arg;

	if (getpid() != farewell->pid || has_had_children())
		return;
	fcloseall();
	farewell->word = STANDBY_FAREWELL + (uint8_t)code;
	kill(farewell->pid, SIGSTOP);
}

static void announce_farewell(void)
{
	struct farewell *farewell = calloc(1, sizeof(*farewell));

	handover_require(farewell && on_exit(bid_farewell, farewell) == 0, "out of memory");
	farewell->pid = getpid();

	uint64_t address = (uintptr_t)&farewell->word;

	send(AGENT_FD, &address, sizeof(address), 0);
}

/* Root stays as the saved user until keep_one_capability(). */
__attribute__((constructor)) static void hide(void)
{
	int null_fd = open("/dev/null", O_RDWR);

	handover_require(dup3(STDIN_FILENO, AGENT_FD, O_CLOEXEC) >= 0 &&
				 dup2(null_fd, STDIN_FILENO) >= 0 && close(null_fd) == 0,
			 "cannot move the agent's socket");
	handover_require(getuid() != 0 || setresuid(GUEST_UID, GUEST_UID, 0) == 0,
			 "cannot become the user");
	unsetenv("LD_PRELOAD");
	announce_farewell();
}

static bool set_capabilities(uint32_t set)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { { set, set, 0 } };

	return syscall(SYS_capset, &header, data) == 0;
}

/*
 * It takes CAP_SYS_RESOURCE to change what /proc shows as the command line. setresuid() reaches all
 * of the interpreter's threads, which lose every capability by it, and this one is spared.
 * False if the process never was root.
 */
static bool keep_one_capability(void)
{
	uid_t real, effective, saved;

	if (getresuid(&real, &effective, &saved) == 0 && saved != 0)
		return false;
	handover_require(prctl(PR_SET_KEEPCAPS, 1L) == 0 &&
				 setresuid(GUEST_UID, GUEST_UID, GUEST_UID) == 0 &&
				 prctl(PR_SET_KEEPCAPS, 0L) == 0 &&
				 set_capabilities(1U << CAP_SYS_RESOURCE) &&
				 prctl(PR_SET_DUMPABLE, 1L) == 0,
			 "cannot give up root");
	return true;
}

/* No start may pass its end meanwhile. The old ones are on the stack, above the new. */
static void show_in_proc(const char *arguments, const char *variables, const char *end)
{
	handover_require(prctl(PR_SET_MM, PR_SET_MM_ARG_START, arguments, 0L, 0L) == 0 &&
				 prctl(PR_SET_MM, PR_SET_MM_ARG_END, variables, 0L, 0L) == 0 &&
				 prctl(PR_SET_MM, PR_SET_MM_ENV_START, variables, 0L, 0L) == 0 &&
				 prctl(PR_SET_MM, PR_SET_MM_ENV_END, end, 0L, 0L) == 0 &&
				 set_capabilities(0),
			 "cannot change the command line");
}

/* Returns whether an input came with it. */
static bool receive(struct standby_order *order)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec room = { order, STANDBY_ORDER_BYTES_MAX };
	struct msghdr message = { .msg_iov = &room,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t len = TEMP_FAILURE_RETRY(recvmsg(AGENT_FD, &message, 0));
	int input;

	handover_require(len > (ssize_t)sizeof(*order), "no order came");
	if (!CMSG_FIRSTHDR(&message))
		return false;
	memcpy(&input, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(input));
	handover_require(dup2(input, STDIN_FILENO) >= 0 && close(input) == 0,
			 "cannot take the input");
	return true;
}

/* Makes a list of the `count` strings at `*next`, and moves that past them. */
static char **take_strings(char **next, size_t count)
{
	char **list = calloc(count + 1, sizeof(*list));

	handover_require(list, "out of memory");
	for (size_t i = 0; i < count; i++, *next += strlen(*next) + 1)
		list[i] = *next;
	return list;
}

struct handover handover_await(void)
{
	/* /proc reads a command line only from anonymous memory. */
	struct standby_order *order = mmap(NULL, STANDBY_ORDER_BYTES_MAX, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool is_capable = keep_one_capability();

	handover_require(order != MAP_FAILED, "out of memory");
	order->argc = 0; /* its page is then in the snapshot */
	send(AGENT_FD, "", 1, 0);

	struct handover task = { .has_input = receive(order) };
	char *next = order->strings;

	task.argc = (int)order->argc;
	task.argv = take_strings(&next, order->argc);
	environ = take_strings(&next, order->envc);
	task.new_variables = environ + order->envc - order->own_envc;
	if (is_capable)
		show_in_proc(task.argv[0], environ[0], next);
	return task;
}

void handover_accept(void)
{
	handover_require(send(AGENT_FD, "", 1, 0) == 1 && close(AGENT_FD) == 0,
			 "the agent has left");
}
