#include "emulated-host/relay/qemu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/io.h"
#include "common/log.h"
#include "common/paths.h"
#include "emulated-host/relay/disk.h"
#include "emulated-host/relay/tool.h"

#define ARGS_MAX (64 + 4 * HOST_SHARES_MAX)

/* docs/emulated-host.md says what goes wrong without each of the unusual settings. */
#define KERNEL_ARGS \
	"console=ttyS0 quiet panic=-1 oops=panic mitigations=off nohz=off highres=off " \
	"no_timer_check cryptomgr.notests swiotlb=noforce init_on_alloc=0 psi=0 " \
	"lsm=landlock,yama hardened_usercopy=off randomize_kstack_offset=off"

struct option_pair {
	const char *name;
	const char *value; /* or NULL */
};

static const struct option_pair machine[] = {
	{ "-nodefaults", NULL },
	{ "-no-user-config", NULL },
	{ "-no-reboot", NULL },
	{ "-accel", "tcg,thread=multi" },
	{ "-machine", "q35,sata=off,smbus=off" },
	{ "-cpu", "max,-erms,-fsrm" },
	{ "-smp", "1" },
	{ "-display", "none" },
	{ "-nic", "none" },
	{ "-append", KERNEL_ARGS },
	{ "-serial", "file:/dev/stdout" },
	/* First among the virtio devices, which makes it /dev/vport0p1. */
	{ "-device", "virtio-serial-pci,max_ports=2" },
	{ "-device", "virtserialport,chardev=link,nr=1" },
	{ "-device", "virtio-blk-pci,drive=state,werror=report" },
};

struct qemu {
	pid_t pid; /* 0 once it is reaped */
	int console_fd;
	size_t tail_len;
	char tail[CONSOLE_TAIL_BYTES];
};

struct command {
	size_t argc;
	char *argv[ARGS_MAX + 1];
};

static void release_command(struct command *command)
{
	while (command->argc > 0)
		free(command->argv[--command->argc]);
}

/* Owns `value`, which may be NULL. */
static void add_option(struct command *command, const char *name, char *value)
{
	command->argv[command->argc++] = xstrdup(name);
	if (value)
		command->argv[command->argc++] = value;
}

static bool add_asset(struct command *command, const char *option, const char *name,
		      struct error *err)
{
	scoped_heap char *path = path_of_asset(name);

	if (access(path, R_OK) < 0)
		return fail_as(err, ERROR_NOT_FOUND,
			       "cannot read %s; `make emulated-host` in Mayfly's source builds it",
			       path);
	add_option(command, option, take(path));
	return true;
}

static void add_share(struct command *command, size_t index, const char *path)
{
	scoped_heap char *tag = xasprintf(HOST_SHARE_TAG, index);
	scoped_buf escaped = { 0 };

	for (; *path; path++)
		buf_add(&escaped, *path == ',' ? ",," : path, *path == ',' ? 2 : 1);
	add_option(command, "-fsdev",
		   xasprintf("local,id=%s,security_model=none,readonly=on,multidevs=remap,path=%s",
			     tag, buf_text(&escaped)));
	add_option(command, "-device", xasprintf("virtio-9p-pci,fsdev=%s,mount_tag=%s", tag, tag));
}

/* All of the command that does not depend on a descriptor. */
static bool describe_machine(struct command *command, const struct relay_options *options,
			     struct error *err)
{
	scoped_heap char *program = relay_tool_find("qemu-system-x86_64", "qemu-system-x86", err);

	if (!program)
		return false;
	add_option(command, program, NULL);
	for (const struct option_pair *pair = machine; pair < machine + ARRAY_LEN(machine); pair++)
		add_option(command, pair->name, pair->value ? xstrdup(pair->value) : NULL);
	add_option(command, "-m", xasprintf("%" PRIu64 "M", options->memory_mib));
	if (options->net) {
		add_option(command, "-netdev", xstrdup("user,id=out"));
		add_option(command, "-device", xstrdup("virtio-net-pci,netdev=out,romfile="));
	}
	for (size_t i = 0; i < options->share_count; i++)
		add_share(command, i, options->shares[i]);
	return add_asset(command, "-kernel", "emulated-host/kernel", err) &&
	       add_asset(command, "-initrd", "emulated-host/initramfs", err);
}

static void close_pair(int (*pair)[2])
{
	close_fd(&(*pair)[0]);
	close_fd(&(*pair)[1]);
}

struct qemu *qemu_start(const struct relay_options *options, int *link_fd, struct error *err)
{
	enum { OURS, THEIRS };
	__attribute__((cleanup(release_command))) struct command command = { 0 };
	__attribute__((cleanup(close_pair))) int link[2] = { -1, -1 };
	__attribute__((cleanup(close_pair))) int console[2] = { -1, -1 };

	if (!describe_machine(&command, options, err))
		return NULL;

	scoped_fd int disk_fd = relay_disk_open(options->home, err);

	if (disk_fd < 0)
		return NULL;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) < 0 ||
	    pipe2(console, O_CLOEXEC) < 0) {
		fail_errno(err, "cannot make the channels to QEMU");
		return NULL;
	}
	add_option(&command, "-chardev", xasprintf("socket,id=link,fd=%d", link[THEIRS]));
	add_option(&command, "-drive",
		   xasprintf("id=state,if=none,format=raw,discard=unmap,file.locking=off,"
			     "file.filename=/proc/self/fd/%d",
			     disk_fd));

	const int kept[] = { link[THEIRS], disk_fd, -1 };
	pid_t pid = relay_tool_start(command.argv, console[THEIRS], kept, err);

	if (pid < 0)
		return NULL;

	struct qemu *qemu = NEW(struct qemu);

	qemu->pid = pid;
	qemu->console_fd = take_fd(&console[OURS]);
	io_set_nonblocking(qemu->console_fd);
	*link_fd = take_fd(&link[OURS]);
	return qemu;
}

/* Returns the wait status. */
static int end_process(struct qemu *qemu)
{
	int status = 0;

	kill(qemu->pid, SIGKILL);
	waitpid(qemu->pid, &status, 0);
	qemu->pid = 0;
	return status;
}

void qemu_free(struct qemu *qemu)
{
	if (qemu->pid)
		end_process(qemu);
	close_fd(&qemu->console_fd);
	free(qemu);
}

int qemu_console_fd(const struct qemu *qemu)
{
	return qemu->console_fd;
}

void qemu_read_console(struct qemu *qemu)
{
	char chunk[256];
	ssize_t got;

	while ((got = read(qemu->console_fd, chunk, sizeof(chunk))) > 0) {
		size_t kept = MIN(qemu->tail_len, sizeof(qemu->tail) - (size_t)got);

		memmove(qemu->tail, qemu->tail + qemu->tail_len - kept, kept);
		memcpy(qemu->tail + kept, chunk, (size_t)got);
		qemu->tail_len = kept + (size_t)got;
	}
}

static void log_console(const struct qemu *qemu)
{
	scoped_heap char *text = xasprintf("%.*s", (int)qemu->tail_len, qemu->tail);
	char *rest;
	char *line = strtok_r(text, "\r\n", &rest);

	/* A full tail begins in the middle of a line. */
	if (line && qemu->tail_len == sizeof(qemu->tail))
		line = strtok_r(NULL, "\r\n", &rest);
	for (; line; line = strtok_r(NULL, "\r\n", &rest))
		log_line("console: %s", line);
}

void qemu_report_failure(struct qemu *qemu, const struct error *cause)
{
	struct error ignored;

	/* If QEMU is on its way out, let it get there, so that the status is its own. */
	bool ended = cause->kind == ERROR_CLOSED &&
		     io_wait(qemu->console_fd, 0, WAIT_FOR(SECONDS(2)), &ignored);
	int status = end_process(qemu);

	qemu_read_console(qemu);
	log_console(qemu);
	if (!ended)
		log_line("the emulated host failed: %s", cause->message);
	else if (WIFSIGNALED(status))
		log_line("the emulated host failed: QEMU was killed by SIG%s",
			 sigabbrev_np(WTERMSIG(status)));
	else if (WEXITSTATUS(status) != 0)
		log_line("the emulated host failed: QEMU exited with %d", WEXITSTATUS(status));
	else
		log_line("the emulated host failed: it crashed or was shut down");
}
