#include "tests/unit/false_gateway.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "common/frame.h"
#include "common/gateway_protocol.h"
#include "common/guest_net.h"

static void say(enum frame_type type, json_t *taken)
{
	scoped_json *message = taken;
	struct error err;

	if (!frame_write_json(GATEWAY_CONTROL_FD, type, message, WAIT_FOREVER, &err))
		_exit(0);
}

static void refuse(const char *to)
{
	say(FRAME_ITEM, json_pack("{ss ss}", "to", to, "rule", "not allowed"));
}

static void obey_guest(size_t rule_count)
{
	char command[GUEST_NET_FRAME_MAX + 1] = "";

	if (read(GATEWAY_WIRE_FD, command, sizeof(command) - 1) <= 0)
		_exit(0);
	if (starts_with(command, "refuse "))
		refuse(command + strlen("refuse "));
	if (starts_with(command, "unlink "))
		unlink(command + strlen("unlink "));
	dprintf(GATEWAY_WIRE_FD, "%d %zu", getpid(), rule_count);
	if (streq(command, "babble"))
		say(FRAME_DONE, json_object());
	while (streq(command, "flood"))
		refuse("again");
	while (streq(command, "hang"))
		pause();
}

_Noreturn void play_gateway(void)
{
	struct pollfd both[] = { { GATEWAY_CONTROL_FD, POLLIN, 0 },
				 { GATEWAY_WIRE_FD, POLLIN, 0 } };
	struct frame_reader *reader = frame_reader_new(GATEWAY_CONTROL_FD);
	scoped_json *orders_taken = json_object();
	struct frame frame;
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	frame_reader_stay_exact(reader);
	while (!*environ && frame_read(reader, &frame, WAIT_FOREVER, &err)) {
		scoped_json *orders = frame_json(&frame, &err);
		json_t *allow = json_object_get(json_object_get(orders, "sandbox"), "allow");

		frame_write_json(GATEWAY_CONTROL_FD, FRAME_DONE, orders_taken, WAIT_FOREVER, &err);
		while (poll(both, ARRAY_LEN(both), -1) > 0 && (!both[0].revents || both[1].revents))
			obey_guest(json_array_size(allow));
	}
	_exit(0);
}
