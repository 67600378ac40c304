/*
 * What a VMM says to requests before they reach a VM. This one has none, as on a host without KVM.
 */
#include "vmm/operations.h"

#include "tests/unit/test.h"

static struct vmm_reply reply_to(struct vmm_request request, size_t body_len)
{
	struct tenure tenure = { .no_vm.message = "no KVM" };
	scoped_buf message = { 0 };
	scoped_fd int daemon = -1;
	scoped_fd int vmm = socket_pair(&daemon);
	struct exchange call = { .socket = &vmm };
	struct error err;

	request.version = request.version ?: VMM_PROTOCOL_VERSION;
	buf_add(&message, &request, sizeof(request));
	memset(buf_extend(&message, body_len), 0, body_len);
	assert_true(unix_send(daemon, message.data, message.len, NULL, &err));
	operation_serve(&tenure, &call);
	buf_release(&call.body);
	return call.reply;
}

static void operation_or_field_of_a_later_release_is_unknown(NO_STATE)
{
	static const struct vmm_request later[] = {
		{ .op = VMM_OP_COUNT },
		{ .op = UINT32_MAX },
		{ .op = VMM_OP_RUN, .spare[sizeof(later->spare) - 1] = 1 },
	};

	for (size_t i = 0; i < ARRAY_LEN(later); i++) {
		struct vmm_reply reply = reply_to(later[i], 100);

		assert_int_equal(reply.outcome, VMM_UNKNOWN);
		assert_contains(reply.message, "earlier release");
	}
}

static void expect_failure(struct vmm_request request, size_t body_len, const char *reason)
{
	struct vmm_reply reply = reply_to(request, body_len);

	assert_int_equal(reply.outcome, VMM_FAILED);
	assert_contains(reply.message, reason);
}

static void missing_body_or_descriptor_fails_at_once(NO_STATE)
{
	struct vmm_request tune = { .op = VMM_OP_TUNE };

	expect_failure(tune, 0, "malformed");
	expect_failure(tune, sizeof(struct vmm_device) - 1, "malformed");
	expect_failure(tune, sizeof(struct vmm_device), "no KVM");
	expect_failure((struct vmm_request){ .op = VMM_OP_DUMP }, 0, "malformed");
	expect_failure((struct vmm_request){ .version = 1, .op = VMM_OP_RUN }, 0, "version 1");
}

/* Lasting VMMs of earlier releases have these built in. */
static void numbers_keep_their_meanings(NO_STATE)
{
	assert_int_equal(VMM_PROTOCOL_VERSION, 5);
	assert_true(VMM_OP_RUN == 3 && VMM_OP_ADOPT == 8 && VMM_OP_CTRL_ALT_DEL == 19);
	assert_int_equal(offsetof(struct vmm_request, deadline), 440);
	assert_int_equal(offsetof(struct vmm_request, device), 496);
	assert_int_equal(offsetof(struct vmm_counters, scratch_bytes), 512);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(operation_or_field_of_a_later_release_is_unknown),
		cmocka_unit_test(missing_body_or_descriptor_fails_at_once),
		cmocka_unit_test(numbers_keep_their_meanings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
