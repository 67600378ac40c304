#include "vmm/x86/serial.h"

#include <linux/serial_reg.h>
#include <time.h>

/* Shorter debts are left to add up, so that a flood wakes the host seldom. */
#define NAP_MS_MIN 20

/* With the DLAB bit set, the first two ports are the baud rate's. */
static uint8_t *divisor_at(struct serial *serial, unsigned offset)
{
	bool latched = serial->registers.value[UART_LCR] & UART_LCR_DLAB;

	return latched && offset <= UART_DLM ? &serial->registers.divisor[offset] : NULL;
}

/* Sending takes no time, so the transmitter is empty whenever the guest asks to hear of that. */
static void announce_empty(struct serial *serial)
{
	bool wanted = serial->registers.value[UART_IER] & UART_IER_THRI;

	if (wanted && !serial->registers.interrupting)
		loop_ring(serial->irq_fd);
	serial->registers.interrupting = wanted;
}

uint8_t serial_read(struct serial *serial, unsigned offset)
{
	scoped_lock(&serial->lock);
	const uint8_t *divisor = divisor_at(serial, offset);
	bool interrupting = serial->registers.interrupting;

	if (divisor)
		return *divisor;
	switch (offset) {
	case UART_IIR:
		serial->registers.interrupting = false;
		return interrupting ? UART_IIR_THRI : UART_IIR_NO_INT;
	case UART_LSR:
		return UART_LSR_TEMT | UART_LSR_THRE;
	case UART_MSR:
		return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
	default:
		return serial->registers.value[offset];
	}
}

/* Returns how many milliseconds the guest is ahead of its rate. */
static int64_t write_register(struct serial *serial, unsigned offset, uint8_t value)
{
	scoped_lock(&serial->lock);
	uint8_t *divisor = divisor_at(serial, offset);
	int64_t now = now_ms(), paid = now;

	if (divisor) {
		*divisor = value;
	} else if (offset == UART_TX) {
		ending_note_console(serial->ending, (char)value);
		paid = bucket_take(&serial->rate, 1, now);
		announce_empty(serial);
	} else if (offset == UART_IER) {
		serial->registers.value[UART_IER] = value & 0x0f;
		announce_empty(serial);
	} else {
		serial->registers.value[offset] = value;
	}
	return paid - now;
}

void serial_write(struct serial *serial, unsigned offset, uint8_t value)
{
	int64_t ahead_ms = write_register(serial, offset, value);
	struct timespec nap = { ahead_ms / 1000, ahead_ms % 1000 * 1000000 };

	if (ahead_ms >= NAP_MS_MIN)
		clock_nanosleep(CLOCK_MONOTONIC, 0, &nap, NULL);
}
