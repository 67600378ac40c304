/*
 * A tool of the build: writes one thread's rules to its standard output as a BPF program, so that
 * no VMM spends time on that or links libseccomp.
 */
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

#include "common/error.h"
#include "common/log.h"
#include "vmm/jail/rules.h"

static bool succeeded(int result, const char *what, struct error *err)
{
	errno = -result;
	return result == 0 || fail_errno(err, "%s", what);
}

static bool add_rule(scmp_filter_ctx filter, const struct jail_rule *rule, struct error *err)
{
	struct scmp_arg_cmp tests[ARRAY_LEN(rule->only_if)];
	unsigned count = 0;

	for (; count < ARRAY_LEN(tests) && rule->only_if[count].mask; count++) {
		const struct jail_condition *condition = &rule->only_if[count];

		tests[count] = SCMP_CMP64(condition->index, SCMP_CMP_MASKED_EQ, condition->mask,
					  condition->value);
	}
	return succeeded(
		seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rule->call, count, tests),
		rule->reason, err);
}

static bool add_rules(scmp_filter_ctx filter, const struct jail_rule *rule, struct error *err)
{
	for (; rule && rule->reason; rule++)
		if (!add_rule(filter, rule, err))
			return false;
	return true;
}

static bool compile(const struct jail_rules *rules, struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);

	if (!filter)
		return fail(err, "libseccomp did not start");
	if (!succeeded(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS),
		       "calls of another architecture", err))
		return false;
	return add_rules(filter, rules->rule, err) && add_rules(filter, rules->more, err) &&
	       succeeded(seccomp_export_bpf(filter, STDOUT_FILENO), "cannot write", err);
}

int main(int argc, char **argv)
{
	struct error err = { .message = "name a kind of thread" };

	/* Otherwise libseccomp asks the kernel of the machine that builds what it can do. */
	seccomp_api_set(3);
	for (size_t i = 0; i < JAIL_THREAD_COUNT && argc == 2; i++)
		if (streq(argv[1], jail_rules[i].thread_name) && compile(&jail_rules[i], &err))
			return 0;
	log_line("%s", err.message);
	return 1;
}
