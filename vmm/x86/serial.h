/* A 16550A UART, on a line that takes no time: the guest's console. */
#pragma once

#include "common/bucket.h"
#include "vmm/console.h"
#include "vmm/ending.h"
#include "vmm/state.h"

#define SERIAL_PORTS 8
#define SERIAL_FIFO_BYTES 16

struct serial {
	pthread_mutex_t lock;
	struct ending *ending; /* keeps the last of what is sent */
	int irq_fd;
	struct bucket rate;	 /* of bytes sent */
	struct console *console; /* or NULL */
	bool is_interrupting;
	struct {
		uint8_t value[SERIAL_PORTS]; /* as last written */
		uint8_t divisor[2];
		uint8_t has_emptied; /* the transmitter, and the guest has not heard */
		uint8_t received_count;
		uint8_t received[SERIAL_FIFO_BYTES];
	} registers;
};

/*
 * `console` gets what is sent. Its input waits until the guest asks for interrupts for that and
 * raises OUT2 and RTS, so none is lost to a driver that empties the FIFO as it starts.
 */
void serial_attach(struct serial *serial, struct console *console);

/*
 * `offset` is below SERIAL_PORTS. Any vCPU's thread may call these. One that sends past the rate
 * sleeps, as if the line were slow.
 */
uint8_t serial_read(struct serial *serial, unsigned offset);
void serial_write(struct serial *serial, unsigned offset, uint8_t value);

bool serial_transfer(struct serial *serial, struct state *state, struct error *err);
