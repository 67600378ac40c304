#include "vmm/x86/serial.h"

#include <linux/serial_reg.h>
#include <string.h>
#include <time.h>

/* Shorter debts are left to add up, so that a flood wakes the host seldom. */
#define NAP_MS_MIN 20

#define IER_BITS 0x0f
#define MCR_BITS 0x1f
#define IIR_FIFO_IS_ON 0xc0

static bool is_set(const struct serial *serial, unsigned offset, uint8_t bit)
{
	return serial->registers.value[offset] & bit;
}

/* With the DLAB bit set, the first two ports are the baud rate's. */
static uint8_t *divisor_at(struct serial *serial, unsigned offset)
{
	bool latched = is_set(serial, UART_LCR, UART_LCR_DLAB);

	return latched && offset <= UART_DLM ? &serial->registers.divisor[offset] : NULL;
}

static uint8_t cause(const struct serial *serial)
{
	if (is_set(serial, UART_IER, UART_IER_RDI) && serial->registers.received_count > 0)
		return UART_IIR_RDI;
	if (is_set(serial, UART_IER, UART_IER_THRI) && serial->registers.has_emptied)
		return UART_IIR_THRI;
	return UART_IIR_NO_INT;
}

/* Linux enables interrupts while it probes too, but raises both lines only for an open port. */
static bool wants_input(const struct serial *serial)
{
	return is_set(serial, UART_IER, UART_IER_RDI) && is_set(serial, UART_MCR, UART_MCR_OUT2) &&
	       is_set(serial, UART_MCR, UART_MCR_RTS) && !is_set(serial, UART_MCR, UART_MCR_LOOP);
}

static bool refill(struct serial *serial)
{
	if (!serial->console || serial->registers.received_count > 0 || !wants_input(serial))
		return false;
	serial->registers.received_count = (uint8_t)console_take(
		serial->console, serial->registers.received, SERIAL_FIFO_BYTES);
	return serial->registers.received_count > 0;
}

/*
 * After every change. The interrupt is an edge. Each refill makes a new one, since a driver gives
 * up on a cause that never seems to end.
 */
static void update(struct serial *serial)
{
	bool was_interrupting = serial->is_interrupting;
	bool has_refilled = refill(serial);

	serial->is_interrupting = cause(serial) != UART_IIR_NO_INT;
	if (has_refilled || (serial->is_interrupting && !was_interrupting))
		loop_ring(serial->irq_fd);
}

static uint8_t receive(struct serial *serial)
{
	uint8_t *fifo = serial->registers.received, byte = fifo[0];

	if (serial->registers.received_count == 0)
		return 0;
	memmove(fifo, fifo + 1, --serial->registers.received_count);
	return byte;
}

static uint8_t identify_interrupt(struct serial *serial)
{
	uint8_t identity = cause(serial);

	if (identity == UART_IIR_THRI)
		serial->registers.has_emptied = false;
	return identity | (is_set(serial, UART_FCR, UART_FCR_ENABLE_FIFO) ? IIR_FIFO_IS_ON : 0);
}

/* In a loop the UART's outputs are its inputs, which is how a driver knows that it is there. */
static uint8_t modem_status(const struct serial *serial)
{
	if (!is_set(serial, UART_MCR, UART_MCR_LOOP))
		return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
	return (uint8_t)((is_set(serial, UART_MCR, UART_MCR_DTR) ? UART_MSR_DSR : 0) |
			 (is_set(serial, UART_MCR, UART_MCR_RTS) ? UART_MSR_CTS : 0) |
			 (is_set(serial, UART_MCR, UART_MCR_OUT1) ? UART_MSR_RI : 0) |
			 (is_set(serial, UART_MCR, UART_MCR_OUT2) ? UART_MSR_DCD : 0));
}

static uint8_t read_register(struct serial *serial, unsigned offset)
{
	switch (offset) {
	case UART_RX:
		return receive(serial);
	case UART_IIR:
		return identify_interrupt(serial);
	case UART_LSR:
		return UART_LSR_TEMT | UART_LSR_THRE |
		       (serial->registers.received_count > 0 ? UART_LSR_DR : 0);
	case UART_MSR:
		return modem_status(serial);
	default:
		return serial->registers.value[offset];
	}
}

uint8_t serial_read(struct serial *serial, unsigned offset)
{
	scoped_lock(&serial->lock);
	const uint8_t *divisor = divisor_at(serial, offset);
	uint8_t value = divisor ? *divisor : read_register(serial, offset);

	update(serial);
	return value;
}

/* Returns how many milliseconds the guest is ahead of its rate. */
static int64_t transmit(struct serial *serial, uint8_t byte)
{
	int64_t now = now_ms();

	serial->registers.has_emptied = true;
	if (is_set(serial, UART_MCR, UART_MCR_LOOP)) {
		if (serial->registers.received_count < SERIAL_FIFO_BYTES)
			serial->registers.received[serial->registers.received_count++] = byte;
		return 0;
	}
	ending_note_console(serial->ending, (char)byte);
	if (serial->console)
		console_put(serial->console, byte);
	return bucket_take(&serial->rate, 1, now) - now;
}

static void write_setting(struct serial *serial, unsigned offset, uint8_t value)
{
	switch (offset) {
	case UART_IER:
		value &= IER_BITS;
		serial->registers.has_emptied |= (value & UART_IER_THRI) != 0;
		break;
	case UART_FCR:
		if (value & UART_FCR_CLEAR_RCVR)
			serial->registers.received_count = 0;
		break;
	case UART_MCR:
		value &= MCR_BITS;
		break;
	}
	serial->registers.value[offset] = value;
}

static int64_t write_register(struct serial *serial, unsigned offset, uint8_t value)
{
	scoped_lock(&serial->lock);
	uint8_t *divisor = divisor_at(serial, offset);
	int64_t ahead_ms = 0;

	if (divisor)
		*divisor = value;
	else if (offset == UART_TX)
		ahead_ms = transmit(serial, value);
	else
		write_setting(serial, offset, value);
	update(serial);
	return ahead_ms;
}

void serial_write(struct serial *serial, unsigned offset, uint8_t value)
{
	int64_t ahead_ms = write_register(serial, offset, value);
	struct timespec nap = { ahead_ms / 1000, ahead_ms % 1000 * 1000000 };

	if (ahead_ms >= NAP_MS_MIN)
		clock_nanosleep(CLOCK_MONOTONIC, 0, &nap, NULL);
}

static void input_came(void *context)
{
	struct serial *serial = context;
	scoped_lock(&serial->lock);

	update(serial);
}

void serial_attach(struct serial *serial, struct console *console)
{
	serial->console = console;
	console_on_input(console, input_came, serial);
}

/* An interrupt that was pending is raised again, since its edge may not have arrived. */
bool serial_transfer(struct serial *serial, struct state *state, struct error *err)
{
	scoped_lock(&serial->lock);

	state_field(state, serial->registers);
	if (serial->registers.received_count > SERIAL_FIFO_BYTES)
		return fail_damaged(err, "its serial port holds too much");
	update(serial);
	return true;
}
