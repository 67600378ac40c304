#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "cli/accel.h"
#include "cli/command.h"
#include "cli/rest.h"
#include "cli/sibling.h"
#include "cli/stamp.h"
#include "common/bounds.h"
#include "common/io.h"
#include "common/kvm_probe.h"
#include "common/text.h"

#define QEMU "qemu-system-x86_64"
#define FREE_MIB_NEEDED 64
#define FREE_MIB_ADVISED DISK_MIB_DEFAULT

enum grade { FINE, WARNING, PROBLEM };

static const char *const grade_names[] = {
	[FINE] = "ok",
	[WARNING] = "warning",
	[PROBLEM] = "problem",
};

struct exam {
	struct site site;
	enum accel accel; /* as asked for; after check_kvm(), as a new daemon would have it */
	const char *topic;
	enum grade ceiling; /* how bad a finding on this topic can be */
	enum grade worst;
};

PRINTF_LIKE(3, 4)
static void report(struct exam *exam, enum grade grade, const char *format, ...)
{
	char finding[KiB(8)];
	scoped_buf safe = { 0 };
	va_list args;

	va_start(args, format);
	vsnprintf(finding, sizeof(finding), format, args);
	va_end(args);

	grade = MIN(grade, exam->ceiling);
	exam->worst = MAX(exam->worst, grade);
	text_add_printable(&safe, finding, strlen(finding));
	printf("%-9s%-8s%s\n", grade_names[grade], exam->topic, buf_text(&safe));
	fflush(stdout);
}

static void check_kvm(struct exam *exam)
{
	scoped_buf finding = { 0 };
	struct error err;
	int verdict = accel_probe(&finding, &err);

	if (verdict == KVM_PROBE_DENIED && site_is_system(&exam->site)) {
		report(exam, FINE, "only the system's daemon needs it");
		return;
	}
	if (verdict == KVM_PROBE_WORKS) {
		report(exam, FINE, "%s", buf_text(&finding));
		return;
	}
	if (exam->accel == ACCEL_AUTO && verdict >= 0 && verdict != KVM_PROBE_DENIED)
		exam->accel = ACCEL_EMULATED;
	report(exam, exam->accel == ACCEL_EMULATED ? WARNING : PROBLEM, "%s",
	       verdict < 0 ? err.message : buf_text(&finding));
	if (exam->accel == ACCEL_EMULATED)
		report(exam, WARNING, "runs use an emulated host; it is " ACCEL_EMULATION_CAVEAT);
}

static void check_files(struct exam *exam)
{
	bool complete = true;

	for (const struct sibling *sibling = sibling_table; sibling->name; sibling++) {
		scoped_heap char *path = sibling->locate(sibling->name);

		if (sibling->only_emulated && exam->accel != ACCEL_EMULATED)
			continue;
		if (access(path, sibling->access) < 0) {
			report(exam, PROBLEM, "%s: %s; " SIBLING_MEND, path, strerror(errno));
			complete = false;
		}
	}
	if (complete)
		report(exam, FINE, "the programs, the kernel and the images are in place");
}

static void check_qemu(struct exam *exam)
{
	const char *search = getenv("PATH");
	scoped_heap char *folders = xstrdup(search ? search : "/usr/bin");
	char *rest = folders;

	if (exam->accel != ACCEL_EMULATED)
		return;
	for (const char *folder; (folder = strsep(&rest, ":"));) {
		scoped_heap char *path = xasprintf("%s/" QEMU, *folder ? folder : ".");

		if (access(path, X_OK) == 0) {
			report(exam, FINE, "%s", path);
			return;
		}
	}
	report(exam, PROBLEM,
	       "the emulated host needs " QEMU "; `sudo apt install qemu-system-x86`");
}

/* A home that is yet to be made is judged by the folder that it will be made in. */
static void check_home(struct exam *exam)
{
	const char *home = exam->site.home;
	scoped_heap char *copy = xstrdup(home);
	char *nearest = copy;
	struct statvfs disk;

	if (!exam->site.is_private)
		return;
	while (access(nearest, F_OK) < 0 && errno == ENOENT)
		nearest = dirname(nearest);

	scoped_heap char *folder = xasprintf("%s/", nearest);

	if (access(folder, W_OK | X_OK) < 0 || statvfs(folder, &disk) < 0) {
		report(exam, PROBLEM,
		       "cannot write in %s: %s; set MAYFLY_HOME to a folder of yours", nearest,
		       strerror(errno));
		return;
	}

	unsigned long free_mib = disk.f_bavail * disk.f_frsize / MiB(1);

	if (free_mib >= FREE_MIB_ADVISED)
		report(exam, FINE, "%s, with %lu GiB free", home, free_mib / 1024);
	else
		report(exam, free_mib < FREE_MIB_NEEDED ? PROBLEM : WARNING,
		       "%s has %lu MiB free and one run may write %d; make room, or set "
		       "MAYFLY_HOME to a folder on another disk",
		       home, free_mib, DISK_MIB_DEFAULT);
}

static void check_swap(struct exam *exam)
{
	scoped_buf table = { 0 };
	struct error ignored;
	bool on_disk = false;

	/* A kernel without the file cannot swap. The first line has the titles. */
	io_read_file(AT_FDCWD, "/proc/swaps", MiB(1), &table, &ignored);
	for (const char *line = buf_text(&table); (line = strchr(line, '\n')) && *++line;) {
		if (starts_with(line, "/dev/zram"))
			continue;
		report(exam, WARNING,
		       "a guest's memory can reach the disk through %.*s; unless that is "
		       "encrypted, turn it off with `sudo swapoff -a`",
		       (int)strcspn(line, " \t\n"), line);
		on_disk = true;
	}
	if (!on_disk)
		report(exam, FINE, "no memory is swapped to a disk");
}

/* Both programs say what is amiss on their standard error, which is ours. */
static bool succeeds(const char *const *argv)
{
	scoped_buf unused = { 0 };
	struct error ignored;

	return sibling_run(argv, &unused, &ignored) == EXIT_SUCCESS;
}

static void check_network(struct exam *exam)
{
	scoped_heap char *policy = site_network_policy(&exam->site);

	if (policy &&
	    !succeeds((const char *[]){ SIBLING_DAEMON, "--check", "--network", policy, NULL }))
		report(exam, PROBLEM, "no daemon starts until %s is mended, as above", policy);
	else if (exam->accel == ACCEL_EMULATED)
		report(exam, FINE, "gateways run inside the emulated host");
	else if (succeeds((const char *[]){ SIBLING_GATEWAY, "--probe", NULL }))
		report(exam, FINE, "a gateway can run");
	else
		report(exam, WARNING, "mayfly-gateway cannot run, so no VM can have a network");
}

/* Only a daemon knows, since the jail depends on who started it, and where. */
static void report_jail(struct exam *exam, const json_t *jail)
{
	const char *feature, *reason;
	json_t *gap;
	size_t i;

	exam->topic = "jail";
	if (json_is_true(json_object_get(jail, "complete")))
		report(exam, FINE, "every VMM gets the whole jail");
	json_array_foreach(json_object_get(jail, "missing"), i, gap)
		if (json_unpack(gap, "{s:s, s:s}", "feature", &feature, "reason", &reason) == 0)
			report(exam, WARNING, "lacks \"%s\": %s", feature, reason);
}

static char *describe_load(json_t *capacity)
{
	int vms, vms_used;

	if (json_unpack(capacity, "{s:i, s:i}", "vms", &vms, "vms_used", &vms_used) < 0)
		return xstrdup("which shows a tenant neither its load nor its jail");
	return xasprintf("with %d of %d VMs in use", vms_used, vms);
}

static void check_daemon(struct exam *exam)
{
	const struct site *site = &exam->site;
	scoped_reply status = REST_NO_REPLY;
	const char *version, *accel;
	struct error err;

	if (!rest_send(site, REST_GET("/v1/status"), &status, &err)) {
		if (site->is_private && err.kind == ERROR_UNAVAILABLE)
			report(exam, FINE, "none is running; `mayfly run` starts one");
		else
			report(exam, err.kind == ERROR_BUSY ? WARNING : PROBLEM, "%s", err.message);
		return;
	}
	if (json_unpack(status.body, "{s:s, s:s}", "version", &version, "accel", &accel) < 0) {
		report(exam, PROBLEM, "what answers on %s is not Mayfly; check MAYFLY_SOCKET",
		       site->socket);
		return;
	}

	scoped_heap char *load = describe_load(json_object_get(status.body, "capacity"));

	report(exam, FINE, "version %s (%s) on %s, %s", version, accel, site->socket, load);
	if (!streq(version, MAYFLY_VERSION) || (site->is_private && stamp_is_outdated(site)))
		report(exam, WARNING, "it is of another build than this command; %s",
		       site_is_system(site) ? "`sudo systemctl restart mayfly` replaces it"
					    : "`mayfly shutdown` stops it");
	if (site->is_private && exam->accel != ACCEL_EMULATED &&
	    streq(accel, accel_name(ACCEL_EMULATED)))
		report(exam, exam->accel == ACCEL_KVM ? PROBLEM : WARNING,
		       "it is emulated; after `mayfly shutdown`, the next one tries KVM");
	report_jail(exam, json_object_get(status.body, "jail"));
}

static const struct {
	const char *topic;
	void (*check)(struct exam *exam);
	bool is_local; /* about what this user needs in order to start a daemon */
} checks[] = {
	{ "kvm", check_kvm, true },	   { "files", check_files, true },
	{ "qemu", check_qemu, true },	   { "home", check_home, true },
	{ "swap", check_swap, true },	   { "network", check_network, true },
	{ "daemon", check_daemon, false },
};

static int doctor(const struct args *args, struct error *err)
{
	struct exam exam = { .worst = FINE };

	if (!accel_wanted(args, &exam.accel, err) || !site_find(&exam.site, err))
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
		exam.topic = checks[i].topic;
		exam.ceiling = checks[i].is_local && !exam.site.is_private ? WARNING : PROBLEM;
		checks[i].check(&exam);
	}
	puts(exam.worst == PROBLEM ? "\nRuns cannot work until the problems are mended."
				   : "\nMayfly is ready.");
	return exam.worst == PROBLEM ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command command_doctor = {
	.name = "doctor",
	.summary = "Check this machine and say how to mend what is amiss",
	.forms = FORMS("[OPTIONS]"),
	.details =
		"Runs a tiny guest to learn whether KVM works, then looks at Mayfly's files, its\n"
		"home, swap, the network's gateway and policy, and the daemon with its jail.\n"
		"Changes nothing. Exits with 1 if runs cannot work.\n",
	.options = OPTIONS(OPTION_ACCEL),
	.main = doctor,
};
