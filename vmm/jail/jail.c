#include "vmm/jail/jail.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/units.h"

/* Any folder that is sure to exist would do. */
#define ROOT_MOUNT_POINT "/proc"

/* A sanitizer reads /proc, and makes system calls of its own. */
#ifdef SANITIZED
#define FOILS_SANITIZERS (BIT(JAIL_ROOT) | BIT(JAIL_SECCOMP))
#else
#define FOILS_SANITIZERS 0
#endif

#ifndef PR_SET_MEMORY_MERGE /* Linux 6.4 */
#define PR_SET_MEMORY_MERGE 67
#endif

/* From programs.S. */
extern const struct sock_filter jail_device_program[], jail_device_program_end[];
extern const struct sock_filter jail_vcpu_program[], jail_vcpu_program_end[];
extern const struct sock_filter jail_described_program[], jail_described_program_end[];

static const struct program {
	const struct sock_filter *start, *end;
} programs[JAIL_THREAD_COUNT] = {
	[JAIL_DEVICE_THREAD] = { jail_device_program, jail_device_program_end },
	[JAIL_VCPU_THREAD] = { jail_vcpu_program, jail_vcpu_program_end },
	[JAIL_DESCRIBED_THREAD] = { jail_described_program, jail_described_program_end },
};

bool jail_plan_parse(struct jail_plan *plan, char *const words[2], struct error *err)
{
	if (!parse_count(words[0], 0, JAIL_EVERYTHING, &plan->features, err) ||
	    !parse_count(words[1], jail_has(plan, JAIL_UID), UINT32_MAX - 1, &plan->uid, err))
		return fail_context(err, "the jail's plan");
	return !(plan->features & FOILS_SANITIZERS) ||
	       fail(err, "a build with SANITIZE cannot work under it");
}

/* Of the capabilities that the process has, keeps those in `kept` and uses those in `used`. */
static bool set_capabilities(uint64_t kept, uint64_t used, struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (syscall(SYS_capget, &header, words) < 0)
		return fail_errno(err, "cannot read the capabilities");
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		words[i].permitted &= (uint32_t)(kept >> 32 * i);
		words[i].effective = words[i].permitted & (uint32_t)(used >> 32 * i);
		words[i].inheritable = 0;
	}
	return syscall(SYS_capset, &header, words) == 0 ||
	       fail_errno(err, "cannot set the capabilities");
}

/* Opened with CAP_SYS_ADMIN, pagemap would go on telling the host's physical addresses. */
bool jail_prepare(struct error *err)
{
	return set_capabilities(UINT64_MAX, ~BIT(CAP_SYS_ADMIN), err);
}

static bool empty_the_root(const struct jail_plan *plan, struct error *err)
{
	/* Anywhere else, pivot_root() would take the root from under other processes. */
	if (!jail_has(plan, JAIL_NAMESPACES) || getpid() != 1)
		return fail(err, "it needs the namespaces");
	if (!set_capabilities(UINT64_MAX, UINT64_MAX, err))
		return false;
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("jail", ROOT_MOUNT_POINT, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC,
		  "mode=555") < 0)
		return fail_errno(err, "cannot mount an empty root");

	/* The old root lands on top of the new one, and is taken off it. */
	if (chdir(ROOT_MOUNT_POINT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return fail_errno(err, "cannot change to an empty root");
	return true;
}

static bool empty_the_bounding_set(const struct jail_plan *plan, struct error *err)
{
	(void)plan;
	for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
		capability++;
	return errno == EINVAL /* past the last that this kernel knows */ ||
	       fail_errno(err, "cannot empty the bounding set");
}

static bool become_own_user(const struct jail_plan *plan, struct error *err)
{
	uid_t id = (uid_t)plan->uid;

	if (setgroups(0, NULL) < 0 || setresgid(id, id, id) < 0 || setresuid(id, id, id) < 0)
		return fail_errno(err, "cannot become user %u", id);
	return true;
}

static bool drop_capabilities(const struct jail_plan *plan, struct error *err)
{
	(void)plan;
	return set_capabilities(0, 0, err) && (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 ||
					       fail_errno(err, "cannot forgo new privileges"));
}

/* A page that KSM had merged would tell of other guests, and pass for one that was not written. */
static bool hide_memory(const struct jail_plan *plan, struct error *err)
{
	(void)plan;
	prctl(PR_SET_MEMORY_MERGE, 0L, 0L, 0L, 0L);
	return prctl(PR_SET_DUMPABLE, 0L) == 0 || fail_errno(err, "cannot forbid dumps");
}

/* Each needs a privilege that a later one drops. A change of user resets what the last one sets. */
static const struct stage {
	bool (*run)(const struct jail_plan *plan, struct error *err);
	uint64_t only_with;
} stages[] = {
	{ empty_the_root, BIT(JAIL_ROOT) },
	{ empty_the_bounding_set, BIT(JAIL_CAPABILITIES) },
	{ become_own_user, BIT(JAIL_UID) },
	{ drop_capabilities, 0 },
	{ hide_memory, 0 },
};

bool jail_enter(const struct jail_plan *plan, struct error *err)
{
	for (const struct stage *stage = stages; stage < stages + ARRAY_LEN(stages); stage++)
		if ((plan->features & stage->only_with) == stage->only_with &&
		    !stage->run(plan, err))
			return false;
	return true;
}

bool jail_filter(const struct jail_plan *plan, enum jail_thread thread, struct error *err)
{
	const struct program *program = &programs[thread];
	struct sock_fprog filter = {
		.len = (unsigned short)(program->end - program->start),
		.filter = (struct sock_filter *)program->start,
	};

	return !jail_has(plan, JAIL_SECCOMP) ||
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0 ||
	       fail_errno(err, "cannot install a seccomp filter");
}
