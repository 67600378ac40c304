#include "vmm/launcher/survey.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "vmm/jail/plan.h"

static const struct mend {
	const char *as_root, *as_user;
} mends[JAIL_FEATURE_COUNT] = {
	[JAIL_UID] = { "it takes CAP_SETUID, CAP_SETGID, a writable /run, and a --first-uid and "
		       "--uid-count that exist in the daemon's user namespace",
		       "start the daemon as root" },
	[JAIL_NAMESPACES] = { "give the daemon CAP_SYS_ADMIN, and leave RestrictNamespaces= unset",
			      "allow user namespaces (the sysctls user.max_user_namespaces and "
			      "kernel.apparmor_restrict_unprivileged_userns), or start the daemon "
			      "as root" },
	[JAIL_ROOT] = { "it takes a plain build, the namespaces, and leave to call mount and "
			"pivot_root" },
	[JAIL_CAPABILITIES] = { "give the daemon CAP_SETPCAP",
				"allow user namespaces, or start the daemon as root" },
	[JAIL_SECCOMP] = { "it takes a plain build, and a kernel with CONFIG_SECCOMP_FILTER" },
	[JAIL_CGROUP] = { "delegate cpu, memory and pids to a cgroup of the daemon's own: "
			  "`systemd-run --scope -p Delegate=yes mayfly serve`",
			  "delegate cpu, memory and pids to a cgroup of the daemon's own: "
			  "`systemd-run --user --scope -p Delegate=yes mayfly serve`" },
	[JAIL_SWAP] = { "it takes the cgroup's memory controller, with swap accounting; without "
			"that, turn swap off or encrypt it" },
};

static void note_missing(struct jail_survey *survey, enum jail_feature feature,
			 const struct error *cause)
{
	const struct mend *mend = &mends[feature];

	snprintf(survey->missing[feature], VMM_MESSAGE_BYTES, "%.220s; %s", cause->message,
		 geteuid() != 0 && mend->as_user ? mend->as_user : mend->as_root);
}

static bool try_features(struct prison *prison, uint64_t features, struct error *err)
{
	static const struct vm_size smallest = { 1, MEMORY_MIB_MIN, DISK_MIB_MIN };
	scoped_buf words = { 0 };
	int status = -1;

	prison->features = features;

	scoped(cell) *cell = cell_start(prison, &smallest, -1, err);

	if (!cell)
		return false;
	waitpid(cell->pid, &status, 0);
	if (status == 0)
		return true;
	cell_last_words(cell, &words);

	/* What follows the program's name. */
	const char *cause = strstr(buf_text(&words), ": ");

	if (!cause)
		return fail(err, "a trial of it died, with the wait status %#x", status);
	cause += strlen(": ");
	return fail(err, "%.*s", (int)strcspn(cause, "\n"), cause);
}

/* Each is tried on top of those before it that worked. */
static bool try_one_by_one(struct prison *prison, uint64_t hoped, struct jail_survey *survey,
			   struct error *err)
{
	uint64_t had = 0;
	struct error cause;

	if (!try_features(prison, had, err))
		return false;
	for (enum jail_feature feature = 0; feature < JAIL_FEATURE_COUNT; feature++) {
		if (!(hoped & BIT(feature)))
			continue;
		if (try_features(prison, had | BIT(feature), &cause))
			had |= BIT(feature);
		else if (cause.kind ==
			 ERROR_BUSY) /* a shortage must not weaken the jail for good */
			return fail(err, "%s", cause.message);
		else
			note_missing(survey, feature, &cause);
	}
	prison->features = had;
	return true;
}

bool survey_host(struct prison *prison, struct jail_survey *survey, struct error *err)
{
	uint64_t hoped = JAIL_EVERYTHING & ~BIT(JAIL_SWAP); /* which comes with the cgroup */
	struct error cause;

	*survey = (struct jail_survey){ 0 };
	if (geteuid() != 0) {
		hoped &= ~BIT(JAIL_UID);
		fail(&cause, "all VMMs run as the daemon's user");
		note_missing(survey, JAIL_UID, &cause);
	}

	/* Some of the controllers are better than none. */
	if (!prison->shares_cgroup &&
	    (!cgroup_tree_open(&prison->tree, prison->lent_cgroup, &cause) ||
	     !cgroup_tree_is_whole(&prison->tree, &cause)))
		note_missing(survey, JAIL_CGROUP, &cause);
	if (prison->tree.fd < 0)
		hoped &= ~BIT(JAIL_CGROUP);

	if (!try_features(prison, hoped, &cause) && !try_one_by_one(prison, hoped, survey, err))
		return false;
	if (!(prison->features & BIT(JAIL_CGROUP)))
		close_fd(&prison->tree.fd);
	if (!prison->shares_cgroup && !cgroup_tree_prevents_swap(&prison->tree, &cause))
		note_missing(survey, JAIL_SWAP, &cause);
	return true;
}
