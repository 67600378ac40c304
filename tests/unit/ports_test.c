/* What a PC has on its ports: the serial line with its console, the keyboard and the clock. */
#include <linux/serial_reg.h>
#include <sys/eventfd.h>
#include <time.h>

#include "tests/unit/test.h"
#include "vmm/x86/keyboard.h"
#include "vmm/x86/layout.h"
#include "vmm/x86/rtc.h"
#include "vmm/x86/serial.h"

struct rig {
	struct loop *loop;
	int irq_fd, terminal;
	struct serial serial;
	struct keyboard keyboard;
	struct error err;
};

static int set_up(void **state)
{
	struct rig *rig = NEW(struct rig);

	rig->loop = loop_new(&rig->err);
	rig->irq_fd = eventfd(0, EFD_NONBLOCK);
	rig->serial = (struct serial){ PTHREAD_MUTEX_INITIALIZER, ending_new(rig->loop, &rig->err),
				       .irq_fd = rig->irq_fd };
	serial_attach(&rig->serial, console_new(rig->loop, socket_pair(&rig->terminal), &rig->err));
	rig->keyboard = keyboard_new(rig->irq_fd);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	console_free(rig->serial.console);
	ending_free(rig->serial.ending);
	loop_free(rig->loop);
	close(rig->irq_fd);
	close_fd(&rig->terminal);
	free(rig);
	return 0;
}

static bool take_edge(struct rig *rig)
{
	eventfd_t edges;

	while (loop_turn(rig->loop, 0))
		continue;
	return eventfd_read(rig->irq_fd, &edges) == 0;
}

static void serial_port_passes_linuxs_probe_for_a_16550a(void **state)
{
	struct serial *serial = &((struct rig *)*state)->serial;

	serial_write(serial, UART_IER, 0xff);
	assert_int_equal(serial_read(serial, UART_IER), 0x0f);
	serial_write(serial, UART_IER, 0);
	serial_write(serial, UART_MCR, UART_MCR_LOOP | UART_MCR_OUT2 | UART_MCR_RTS);
	assert_int_equal(serial_read(serial, UART_MSR), UART_MSR_DCD | UART_MSR_CTS);
	serial_write(serial, UART_FCR, UART_FCR_ENABLE_FIFO);
	assert_int_equal(serial_read(serial, UART_IIR), 0xc0 | UART_IIR_NO_INT);
	for (unsigned i = 0; i < 256; i++)
		serial_write(serial, UART_TX, (uint8_t)i);
	for (unsigned i = 0; i < SERIAL_FIFO_BYTES; i++)
		assert_int_equal(serial_read(serial, UART_RX), i);
	assert_false(serial_read(serial, UART_LSR) & UART_LSR_DR);
}

static void transmitter_interrupts_once_each_time_that_it_empties(void **state)
{
	struct rig *rig = *state;

	serial_write(&rig->serial, UART_IER, UART_IER_THRI);
	for (int i = 0; i < 2; i++) {
		assert_true(take_edge(rig));
		assert_int_equal(serial_read(&rig->serial, UART_IIR), UART_IIR_THRI);
		assert_int_equal(serial_read(&rig->serial, UART_IIR), UART_IIR_NO_INT);
		assert_false(take_edge(rig));
		serial_write(&rig->serial, UART_TX, 'x');
	}
}

static void open_port(struct serial *serial)
{
	serial_write(serial, UART_FCR, UART_FCR_CLEAR_RCVR);
	serial_write(serial, UART_MCR, UART_MCR_OUT2);
	serial_write(serial, UART_IER, UART_IER_RDI);
	serial_write(serial, UART_MCR, UART_MCR_OUT2 | UART_MCR_RTS | UART_MCR_DTR);
}

static void input_waits_for_a_driver_and_then_arrives_whole(void **state)
{
	struct rig *rig = *state;
	uint8_t typed[KiB(10)];
	size_t got = 0;

	pattern_fill(typed, sizeof(typed), 0);
	assert_int_equal(write(rig->terminal, typed, sizeof(typed)), sizeof(typed));
	close_fd(&rig->terminal);
	assert_false(take_edge(rig));

	/* An early console raises two lines, and Linux's probe enables every interrupt. */
	serial_write(&rig->serial, UART_MCR, UART_MCR_RTS | UART_MCR_DTR);
	serial_write(&rig->serial, UART_IER, 0x0f);
	serial_write(&rig->serial, UART_IER, 0);
	open_port(&rig->serial);
	while (take_edge(rig))
		while (serial_read(&rig->serial, UART_IIR) == UART_IIR_RDI)
			assert_int_equal(serial_read(&rig->serial, UART_RX), typed[got++]);
	assert_int_equal(got, sizeof(typed));
}

static void driver_that_gives_up_on_a_flood_is_interrupted_again(void **state)
{
	struct rig *rig = *state;
	uint8_t typed[KiB(1)] = { 0 };
	size_t got = 0;

	assert_int_equal(write(rig->terminal, typed, sizeof(typed)), sizeof(typed));
	open_port(&rig->serial);
	while (take_edge(rig))
		for (int i = 0; i < 100 && serial_read(&rig->serial, UART_IIR) == UART_IIR_RDI;
		     i++, got++)
			serial_read(&rig->serial, UART_RX);
	assert_int_equal(got, sizeof(typed));
}

static void reader_that_stalls_loses_the_excess_and_holds_nobody_up(void **state)
{
	struct rig *rig = *state;
	uint8_t bytes[KiB(4)];
	size_t got = 0;

	for (size_t sent = 0; sent < MiB(2); sent += sizeof(bytes)) {
		pattern_fill(bytes, sizeof(bytes), sent);
		for (size_t i = 0; i < sizeof(bytes); i++)
			console_put(rig->serial.console, bytes[i]);
		take_edge(rig);
	}
	for (ssize_t len; (len = read(rig->terminal, bytes, sizeof(bytes))) > 0; take_edge(rig)) {
		assert_true(pattern_matches(bytes, (size_t)len, got));
		got += (size_t)len;
	}
	assert_in_range(got, CONSOLE_OUTPUT_BYTES, MiB(1));
	serial_write(&rig->serial, UART_TX, '!');
	console_flush(rig->serial.console);
	assert_true(read(rig->terminal, bytes, sizeof(bytes)) == 1 && *bytes == '!');
}

static void *flood(void *serial)
{
	for (int i = 0; i < 5000; i++)
		serial_write(serial, UART_TX, 'x');
	return NULL;
}

static void loop_sends_all_that_a_vcpu_writes(void **state)
{
	struct rig *rig = *state;
	char bytes[5000];
	pthread_t vcpu;

	assert_int_equal(pthread_create(&vcpu, NULL, flood, &rig->serial), 0);
	for (ssize_t got = 0, len; got < (ssize_t)sizeof(bytes); got += MAX(len, 0)) {
		assert_true(loop_turn(rig->loop, now_ms() + PATIENCE));
		len = read(rig->terminal, bytes, sizeof(bytes));
	}
	pthread_join(vcpu, NULL);
}

static bool command(struct rig *rig, uint8_t value)
{
	return keyboard_write(&rig->keyboard, KEYBOARD_PORT, value);
}

static bool put_data(struct rig *rig, uint8_t value)
{
	return keyboard_write(&rig->keyboard, KEYBOARD_DATA_PORT, value);
}

static void expect_codes(struct rig *rig, const char *codes)
{
	for (; *codes; codes++) {
		assert_true(take_edge(rig) && (keyboard_read(&rig->keyboard, KEYBOARD_PORT) & 1));
		assert_int_equal(keyboard_read(&rig->keyboard, KEYBOARD_DATA_PORT),
				 (uint8_t)*codes);
	}
	assert_false(take_edge(rig) || (keyboard_read(&rig->keyboard, KEYBOARD_PORT) & 1));
}

static void ctrl_alt_del_comes_in_the_code_set_that_the_driver_chose(void **state)
{
	struct rig *rig = *state;

	command(rig, 0x20);
	assert_int_equal(keyboard_read(&rig->keyboard, KEYBOARD_DATA_PORT), 0x40);
	assert_false(command(rig, 0x60) || put_data(rig, 0x41) || put_data(rig, 0xf2));
	expect_codes(rig, "\xfa\xab\x83");
	assert_true(keyboard_ctrl_alt_del(&rig->keyboard, &rig->err));
	expect_codes(rig, "\x1d\x38\xe0\x53\xe0\xd3\xb8\x9d");
	assert_false(command(rig, 0x60) || put_data(rig, 0x01));
	assert_true(keyboard_ctrl_alt_del(&rig->keyboard, &rig->err));
	expect_codes(rig, "\x14\x11\xe0\x71\xe0\xf0\x71\xf0\x11\xf0\x14");
}

static void keys_that_nobody_reads_are_refused_in_the_end(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 4; i++)
		assert_true(keyboard_ctrl_alt_del(&rig->keyboard, &rig->err));
	assert_false(keyboard_ctrl_alt_del(&rig->keyboard, &rig->err));
	assert_contains(rig->err.message, "CONFIG_SERIO_I8042");
}

static void only_the_two_ways_to_reset_do(void **state)
{
	assert_false(put_data(*state, KEYBOARD_RESETS_CPU));
	assert_false(command(*state, 0xd1) || put_data(*state, 0xdf) || command(*state, 0xd1));
	assert_true(put_data(*state, 0xde));
	assert_true(command(*state, KEYBOARD_RESETS_CPU));
}

static int rtc_number(uint8_t index, time_t when)
{
	uint8_t bcd = rtc_register(index, when);

	return bcd / 16 * 10 + bcd % 16;
}

static void clock_agrees_with_the_c_library_past_2100(NO_STATE)
{
	for (time_t when = 0; when < 4200000000; when += 9 * 86400 + 3607) {
		struct tm tm;

		gmtime_r(&when, &tm);

		int expected[] = { tm.tm_sec,	   0,
				   tm.tm_min,	   0,
				   tm.tm_hour,	   0,
				   tm.tm_wday + 1, tm.tm_mday,
				   tm.tm_mon + 1,  tm.tm_year % 100 };

		for (uint8_t index = 0; index < (uint8_t)ARRAY_LEN(expected); index++)
			assert_int_equal(rtc_number(index | 0x80, when), expected[index]);
		assert_int_equal(rtc_number(0x32, when), 19 + tm.tm_year / 100);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(serial_port_passes_linuxs_probe_for_a_16550a),
		TEST(transmitter_interrupts_once_each_time_that_it_empties),
		TEST(input_waits_for_a_driver_and_then_arrives_whole),
		TEST(driver_that_gives_up_on_a_flood_is_interrupted_again),
		TEST(reader_that_stalls_loses_the_excess_and_holds_nobody_up),
		TEST(loop_sends_all_that_a_vcpu_writes),
		TEST(ctrl_alt_del_comes_in_the_code_set_that_the_driver_chose),
		TEST(keys_that_nobody_reads_are_refused_in_the_end),
		TEST(only_the_two_ways_to_reset_do),
		cmocka_unit_test(clock_agrees_with_the_c_library_past_2100),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
