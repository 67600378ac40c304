#include "vmm/console.h"

#include <string.h>
#include <sys/socket.h>

struct console {
	struct loop *loop;
	struct watch socket, bell;
	void (*notify)(void *context);
	void *context;

	pthread_mutex_t lock;
	size_t input_start, input_end;
	uint8_t input[KiB(1)];
	uint64_t put, sent; /* ever */
	uint8_t output[CONSOLE_OUTPUT_BYTES];
};

/* While any is waiting, the loop already knows or the socket is full. */
void console_put(struct console *console, uint8_t byte)
{
	scoped_lock(&console->lock);

	if (console->put == console->sent)
		loop_ring(console->bell.fd);
	if (console->put - console->sent < CONSOLE_OUTPUT_BYTES)
		console->output[console->put++ % CONSOLE_OUTPUT_BYTES] = byte;
}

size_t console_take(struct console *console, uint8_t *bytes, size_t room)
{
	scoped_lock(&console->lock);
	size_t len = MIN(room, console->input_end - console->input_start);

	memcpy(bytes, console->input + console->input_start, len);
	console->input_start += len;
	if (len > 0 && console->input_start == console->input_end)
		loop_ring(console->bell.fd);
	return len;
}

void console_flush(struct console *console)
{
	scoped_lock(&console->lock);

	while (console->sent < console->put) {
		size_t start = console->sent % CONSOLE_OUTPUT_BYTES;
		struct iovec piece = { console->output + start, MIN(console->put - console->sent,
								    CONSOLE_OUTPUT_BYTES - start) };
		struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };
		ssize_t sent = sendmsg(console->socket.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (sent < 0 && errno == EAGAIN)
			return;
		console->sent += sent < 0 ? piece.iov_len : (size_t)sent;
	}
}

static bool refill(struct console *console)
{
	scoped_lock(&console->lock);

	if (console->input_start < console->input_end)
		return false;

	ssize_t got = read(console->socket.fd, console->input, sizeof(console->input));

	console->input_start = 0;
	console->input_end = (size_t)MAX(got, 0);
	return got > 0;
}

static void serve(struct console *console)
{
	console_flush(console);
	if (refill(console) && console->notify)
		console->notify(console->context);
}

static void socket_ready(struct watch *socket, uint32_t events)
{
	(void)events;
	serve(container_of(socket, struct console, socket));
}

static void bell_rang(struct watch *bell, uint32_t events)
{
	(void)events;
	serve(container_of(bell, struct console, bell));
}

struct console *console_new(struct loop *loop, int fd, struct error *err)
{
	struct console *console = NEW(struct console);

	console->loop = loop;
	console->socket = (struct watch){ fd, socket_ready };
	console->bell = (struct watch){ -1, bell_rang };
	pthread_mutex_init(&console->lock, NULL);
	if (loop_add_bell(loop, &console->bell, err) &&
	    loop_add(loop, &console->socket, EPOLLIN | EPOLLOUT | EPOLLET, err))
		return console;
	console_free(console);
	return NULL;
}

void console_on_input(struct console *console, void (*notify)(void *context), void *context)
{
	console->notify = notify;
	console->context = context;
}

void console_free(struct console *console)
{
	loop_close(console->loop, &console->socket);
	loop_close(console->loop, &console->bell);
	free(console);
}
