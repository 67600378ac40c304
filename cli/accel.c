#include "cli/accel.h"

#include <string.h>

#include "cli/sibling.h"
#include "common/kvm_probe.h"
#include "common/log.h"

static const char *const names[] = {
	[ACCEL_AUTO] = "auto",
	[ACCEL_KVM] = "kvm",
	[ACCEL_EMULATED] = "emulated",
};

const char *accel_name(enum accel accel)
{
	return names[accel];
}

bool accel_wanted(const struct args *args, enum accel *accel, struct error *err)
{
	const char *option = args_value(args, OPTION_ACCEL);
	const char *name = option ? option : getenv("MAYFLY_ACCEL");

	if (!option && (!name || !*name))
		name = names[ACCEL_AUTO];
	for (*accel = 0; *accel < ARRAY_LEN(names); (*accel)++)
		if (streq(name, names[*accel]))
			return true;
	return fail_as(err, ERROR_INVALID, "%s: \"%s\" is not auto, kvm or emulated",
		       option ? "--accel" : "MAYFLY_ACCEL", name);
}

int accel_probe(struct buf *finding, struct error *err)
{
	int status = sibling_run((const char *[]){ SIBLING_VMM, "--probe", NULL }, finding, err);

	buf_truncate(finding, strcspn(buf_text(finding), "\n"));
	switch (status) {
	case -1:
	case KVM_PROBE_WORKS:
	case KVM_PROBE_MISSING:
	case KVM_PROBE_DENIED:
	case KVM_PROBE_UNUSABLE:
		return status;
	default:
		fail(err, "`" SIBLING_VMM " --probe` ended with status %d; " SIBLING_MEND, status);
		return -1;
	}
}

bool accel_settle(enum accel *accel, struct error *err)
{
	scoped_buf finding = { 0 };

	if (*accel == ACCEL_EMULATED)
		return true;

	int verdict = accel_probe(&finding, err);

	if (verdict < 0)
		return false;
	if (verdict == KVM_PROBE_WORKS) {
		*accel = ACCEL_KVM;
		return true;
	}
	if (verdict == KVM_PROBE_DENIED)
		return fail_as(err, ERROR_DENIED, "%s", buf_text(&finding));
	if (*accel == ACCEL_KVM)
		return fail(err, "--accel kvm rules out the emulated host: %s", buf_text(&finding));

	log_line("%s", buf_text(&finding));
	log_line("starting an emulated host instead; it is " ACCEL_EMULATION_CAVEAT);
	*accel = ACCEL_EMULATED;
	return true;
}
