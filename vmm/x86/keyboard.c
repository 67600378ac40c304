/* The numbers are those of Linux's include/linux/i8042.h and drivers/input/keyboard/atkbd.c. */
#include "vmm/x86/keyboard.h"

#include <string.h>

#include "common/loop.h"
#include "vmm/x86/layout.h"

enum { STATUS_HAS_DATA = 0x01, STATUS_PASSED_TEST = 0x04, STATUS_UNLOCKED = 0x10 };
enum { MODE_INTERRUPTS = 0x01, MODE_TRANSLATES = 0x40 };

enum controller_command {
	READ_MODE = 0x20,
	WRITE_MODE = 0x60,
	TEST_MOUSE = 0xa9,
	TEST_SELF = 0xaa,
	WRITE_OUTPUT_PINS = 0xd1,
	ECHO_AS_MOUSE = 0xd3,
	WRITE_TO_MOUSE = 0xd4,
};

enum { SELF_IS_SOUND = 0x55, MOUSE_IS_DEAD = 0x01, PIN_NO_RESET = 0x01 };
enum { KEYBOARD_IDENTIFY = 0xf2, KEYBOARD_RESET = 0xff };

#define ACK "\xfa"

/* Pressed and then released, in scan code sets 1 and 2. */
#define CTRL_ALT_DEL_TRANSLATED "\x1d\x38\xe0\x53\xe0\xd3\xb8\x9d"
#define CTRL_ALT_DEL "\x14\x11\xe0\x71\xe0\xf0\x71\xf0\x11\xf0\x14"

struct keyboard keyboard_new(int irq_fd)
{
	return (struct keyboard){ PTHREAD_MUTEX_INITIALIZER, irq_fd,
				  .registers.mode = MODE_TRANSLATES };
}

/* A driver reads one byte for each interrupt. */
static void announce(const struct keyboard *keyboard)
{
	if (keyboard->registers.count > 0 && (keyboard->registers.mode & MODE_INTERRUPTS))
		loop_ring(keyboard->irq_fd);
}

static bool send_codes(struct keyboard *keyboard, const char *codes)
{
	size_t len = strlen(codes), count = keyboard->registers.count;

	if (count + len > KEYBOARD_QUEUE_BYTES)
		return false;
	memcpy(keyboard->registers.queue + count, codes, len);
	keyboard->registers.count = (uint8_t)(count + len);
	announce(keyboard);
	return true;
}

static void reply(struct keyboard *keyboard, uint8_t value)
{
	keyboard->registers.has_reply = true;
	keyboard->registers.reply = value;
}

static uint8_t read_data(struct keyboard *keyboard)
{
	uint8_t *queue = keyboard->registers.queue, value = queue[0];

	if (keyboard->registers.has_reply)
		value = keyboard->registers.reply;
	else if (keyboard->registers.count > 0)
		memmove(queue, queue + 1, --keyboard->registers.count);
	keyboard->registers.has_reply = false;
	announce(keyboard);
	return value;
}

uint8_t keyboard_read(struct keyboard *keyboard, unsigned port)
{
	scoped_lock(&keyboard->lock);
	bool has_data = keyboard->registers.has_reply || keyboard->registers.count > 0;

	if (port == KEYBOARD_DATA_PORT)
		return read_data(keyboard);
	return STATUS_PASSED_TEST | STATUS_UNLOCKED | (has_data ? STATUS_HAS_DATA : 0);
}

static void take_command(struct keyboard *keyboard, uint8_t command)
{
	bool has_argument = command == WRITE_MODE ||
			    (command >= WRITE_OUTPUT_PINS && command <= WRITE_TO_MOUSE);

	keyboard->registers.command = has_argument ? command : 0;
	if (command == READ_MODE)
		reply(keyboard, keyboard->registers.mode);
	else if (command == TEST_SELF)
		reply(keyboard, SELF_IS_SOUND);
	else if (command == TEST_MOUSE)
		reply(keyboard, MOUSE_IS_DEAD);
}

/* It agrees to everything, arguments included, and has no lights or rates to set. */
static void tell_keyboard(struct keyboard *keyboard, uint8_t value)
{
	if (value == KEYBOARD_IDENTIFY)
		send_codes(keyboard, ACK "\xab\x83");
	else
		send_codes(keyboard, value == KEYBOARD_RESET ? ACK "\xaa" : ACK);
}

bool keyboard_write(struct keyboard *keyboard, unsigned port, uint8_t value)
{
	scoped_lock(&keyboard->lock);
	uint8_t command = keyboard->registers.command;

	if (port == KEYBOARD_PORT) {
		take_command(keyboard, value);
		return value == KEYBOARD_RESETS_CPU;
	}
	keyboard->registers.command = 0;
	if (command == 0) {
		tell_keyboard(keyboard, value);
	} else if (command == WRITE_MODE) {
		keyboard->registers.mode = value;
		announce(keyboard);
	} else if (command == ECHO_AS_MOUSE) {
		reply(keyboard,
		      value); /* not as the mouse's, so the driver gives up on that at once */
	}
	return command == WRITE_OUTPUT_PINS && !(value & PIN_NO_RESET);
}

bool keyboard_ctrl_alt_del(struct keyboard *keyboard, struct error *err)
{
	scoped_lock(&keyboard->lock);
	bool translates = keyboard->registers.mode & MODE_TRANSLATES;

	return send_codes(keyboard, translates ? CTRL_ALT_DEL_TRANSLATED : CTRL_ALT_DEL) ||
	       fail(err, "the guest does not read its keyboard; its kernel needs "
			 "CONFIG_SERIO_I8042 and CONFIG_KEYBOARD_ATKBD");
}

bool keyboard_transfer(struct keyboard *keyboard, struct state *state, struct error *err)
{
	scoped_lock(&keyboard->lock);

	state_field(state, keyboard->registers);
	if (keyboard->registers.count > KEYBOARD_QUEUE_BYTES)
		return fail_damaged(err, "its keyboard holds too much");
	announce(keyboard);
	return true;
}
