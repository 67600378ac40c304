/*
 * An i8042 with a keyboard and no mouse, for the two things that a server wants of them: the guest
 * resets the machine, and the host presses Ctrl-Alt-Del. Any thread may call these.
 */
#pragma once

#include <pthread.h>

#include "vmm/state.h"

#define KEYBOARD_QUEUE_BYTES 32

struct keyboard {
	pthread_mutex_t lock;
	int irq_fd;
	struct {
		uint8_t mode;		  /* the controller's command byte */
		uint8_t command;	  /* that waits for its argument, or 0 */
		uint8_t has_reply, reply; /* the controller's own, which goes before the queue */
		uint8_t count, queue[KEYBOARD_QUEUE_BYTES];
	} registers;
};

/* As firmware leaves it. */
struct keyboard keyboard_new(int irq_fd);

/* `port` is KEYBOARD_PORT or KEYBOARD_DATA_PORT. A write is true if it resets the machine. */
uint8_t keyboard_read(struct keyboard *keyboard, unsigned port);
bool keyboard_write(struct keyboard *keyboard, unsigned port, uint8_t value);

/* Fails if the guest has left earlier keys unread. */
bool keyboard_ctrl_alt_del(struct keyboard *keyboard, struct error *err);

bool keyboard_transfer(struct keyboard *keyboard, struct state *state, struct error *err);
