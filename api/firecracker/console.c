#include "api/firecracker/console.h"

#include <poll.h>
#include <termios.h>

#include "api/firecracker/bounds.h"
#include "common/io.h"
#include "common/scope.h"

#define CHUNK_BYTES KiB(4)
#define FOREGROUND_POLL_MS 200

struct console {
	int sock, output_fd;
	pthread_t shower, typist;
	struct termios users;
	bool is_raw;
};

static bool is_in_background(void)
{
	pid_t foreground = tcgetpgrp(STDIN_FILENO);

	return foreground > 0 && foreground != getpgrp();
}

/* Output is processed as it was, so our own lines still start at the left. */
static void claim_terminal(struct console *console)
{
	if (console->is_raw || tcgetattr(STDIN_FILENO, &console->users) < 0)
		return;

	struct termios raw = console->users;

	cfmakeraw(&raw);
	raw.c_oflag = console->users.c_oflag;
	console->is_raw = true;
	tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

/* A job in the background leaves the terminal alone until it is brought to the front. */
static void *pass_keys(void *context)
{
	struct console *console = context;
	char keys[CHUNK_BYTES];
	struct error ignored;
	ssize_t len;

	while (is_in_background())
		poll(NULL, 0, FOREGROUND_POLL_MS);
	claim_terminal(console);
	do
		len = io_read_some(STDIN_FILENO, keys, sizeof(keys), WAIT_FOREVER, &ignored);
	while (len > 0 && io_write(console->sock, keys, (size_t)len, WAIT_FOREVER, &ignored));
	return NULL;
}

/* A VM outlives whoever reads its console. */
static void *pass_output(void *context)
{
	const struct console *console = context;
	char bytes[CHUNK_BYTES];
	struct error ignored;
	ssize_t len;

	while ((len = io_read_some(console->sock, bytes, sizeof(bytes), WAIT_FOREVER, &ignored)) >
	       0)
		io_write(console->output_fd, bytes, (size_t)len, WAIT_FOREVER, &ignored);
	return NULL;
}

/* Standard streams are shared with others and so must block. Only a cancellation ends that. */
static void end_thread(pthread_t thread)
{
	pthread_cancel(thread);
	pthread_join(thread, NULL);
}

struct console *console_start(int sock, int output_fd, struct error *err)
{
	scoped_heap struct console *console = NEW(struct console);

	*console = (struct console){ .sock = sock, .output_fd = output_fd };
	errno = pthread_create(&console->shower, NULL, pass_output, console);
	if (errno == 0) {
		errno = pthread_create(&console->typist, NULL, pass_keys, console);
		if (errno == 0)
			return take(console);
		end_thread(console->shower);
	}
	fail_errno(err, "cannot start a thread for the console");
	close(sock);
	return NULL;
}

void console_stop(struct console *console)
{
	struct timespec deadline = { .tv_sec = (now_ms() + CONSOLE_DRAIN_TIMEOUT) / SECONDS(1) };

	end_thread(console->typist);
	if (pthread_clockjoin_np(console->shower, NULL, CLOCK_MONOTONIC, &deadline) != 0)
		end_thread(console->shower);
	if (console->is_raw && !is_in_background())
		tcsetattr(STDIN_FILENO, TCSANOW, &console->users);
	close(console->sock);
	free(console);
}
