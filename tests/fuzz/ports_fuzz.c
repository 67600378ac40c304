/* The serial port with its console, the keyboard and the clock. The input is a script. */
#include <sys/socket.h>

#include "tests/fuzz/fuzz.h"
#include "vmm/x86/keyboard.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/rtc.h"
#include "vmm/x86/serial.h"

#define STEPS_MAX 500

struct script {
	struct choices *choices;
	struct loop *loop;
	struct serial serial;
	struct keyboard keyboard;
	int terminal;
	struct error err;
};

static void use_serial(struct script *script)
{
	unsigned offset = choose_below(script->choices, 2 * SERIAL_PORTS);

	if (offset < SERIAL_PORTS)
		serial_read(&script->serial, offset);
	else
		serial_write(&script->serial, offset % SERIAL_PORTS,
			     choose(script->choices, uint8_t));
}

static void use_keyboard(struct script *script)
{
	unsigned action = choose_below(script->choices, 5);
	unsigned port = action % 2 ? KEYBOARD_PORT : KEYBOARD_DATA_PORT;

	if (action < 2)
		keyboard_read(&script->keyboard, port);
	else if (action < 4)
		keyboard_write(&script->keyboard, port, choose(script->choices, uint8_t));
	else
		keyboard_ctrl_alt_del(&script->keyboard, &script->err);
}

static void use_terminal(struct script *script)
{
	char bytes[KiB(2)] = { 0 };
	size_t len = choose(script->choices, uint16_t) % sizeof(bytes);

	if (len == 1)
		close_fd(&script->terminal);
	else if (len % 2)
		send(script->terminal, bytes, len, MSG_NOSIGNAL);
	else
		recv(script->terminal, bytes, len, 0);
	loop_turn(script->loop, 0);
}

static void read_clock(struct script *script)
{
	uint8_t index = choose(script->choices, uint8_t);

	rtc_register(index, choose(script->choices, int32_t));
}

/* Any state that is accepted must be safe to go on from. */
static void load_any_state(struct script *script)
{
	size_t len = sizeof(script->serial.registers) + sizeof(script->keyboard.registers);
	scoped_state state = { .loading = true };

	choose_bytes(script->choices, buf_extend(&state.bytes, len), len);
	if (!serial_transfer(&script->serial, &state, &script->err) ||
	    !keyboard_transfer(&script->keyboard, &state, &script->err))
		script->choices->len = 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static void (*const steps[])(struct script * script) = {
		use_serial,   use_serial,   use_serial, use_keyboard,
		use_keyboard, use_terminal, read_clock, load_any_state,
	};
	struct script script = { &(struct choices){ data, len }, .keyboard = keyboard_new(-1) };
	scoped(loop) *loop = script.loop = loop_new(&script.err);
	struct ending *ending = ending_new(loop, &script.err);
	struct console *console = console_new(loop, socket_pair(&script.terminal), &script.err);

	script.serial = (struct serial){ PTHREAD_MUTEX_INITIALIZER, ending, .irq_fd = -1 };
	serial_attach(&script.serial, console);
	for (int i = 0; i < STEPS_MAX && script.choices->len > 0; i++)
		steps[choose_below(script.choices, ARRAY_LEN(steps))](&script);
	console_free(console);
	ending_free(ending);
	close_fd(&script.terminal);
	return 0;
}
