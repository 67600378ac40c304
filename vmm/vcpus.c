#include "vmm/vcpus.h"

#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>

#include "vmm/jail/jail.h"

#define RETRIES_MAX 1000
#define STACK_BYTES KiB(256)

struct vcpu {
	struct vcpus *all;
	pid_t thread_id;
	int fd;
	struct kvm_run *run;
};

struct vcpus {
	struct ending *ending;
	struct jail_plan jail;
	pid_t process_id;
	vcpu_access_fn *access;
	void *context;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool running;
	unsigned parked;

	unsigned count;
	struct vcpu vcpu[];
};

static void park_while_paused(struct vcpus *all)
{
	scoped_lock(&all->lock);

	all->parked++;
	pthread_cond_broadcast(&all->changed);
	while (!all->running || ending_has_come(all->ending))
		pthread_cond_wait(&all->changed, &all->lock);
	all->parked--;
}

static void serve_exit(struct vcpus *all, struct kvm_run *run)
{
	switch (run->exit_reason) {
	case KVM_EXIT_IO:
	case KVM_EXIT_MMIO:
		all->access(all->context, run);
		break;
	case KVM_EXIT_SHUTDOWN:
		ending_declare(all->ending, VMM_END_GUEST, "the guest's CPU had a triple fault");
		break;
	case KVM_EXIT_INTERNAL_ERROR:
		ending_declare(all->ending, VMM_END_GUEST,
			       "KVM could not follow the guest (internal error %u)",
			       run->internal.suberror);
		break;
	case KVM_EXIT_FAIL_ENTRY:
		ending_declare(all->ending, VMM_END_HOST,
			       "the CPU refused to enter the guest (reason %#llx)",
			       run->fail_entry.hardware_entry_failure_reason);
		break;
	default:
		ending_declare(all->ending, VMM_END_GUEST, "the guest stopped with KVM's exit %u",
			       run->exit_reason);
	}
}

/*
 * An access is finished by the KVM_RUN after it. So a pause takes effect only through a KVM_RUN,
 * which `immediate_exit` turns back at the door.
 */
static void run_until_interrupted(struct vcpu *vcpu)
{
	struct vcpus *all = vcpu->all;

	/*
	 * A second CPU wakes with an EAGAIN or two. So does one for which KVM cannot start a
	 * helper.
	 */
	for (unsigned retries = 0; !ending_has_come(all->ending);) {
		if (ioctl(vcpu->fd, KVM_RUN, 0) == 0) {
			retries = 0;
			serve_exit(all, vcpu->run);
		} else if (errno == EINTR) {
			return;
		} else if (errno != EAGAIN || ++retries > RETRIES_MAX) {
			ending_declare(all->ending, VMM_END_HOST, "KVM_RUN failed: %s",
				       strerrordesc_np(errno));
		}
	}
}

static void *vcpu_thread(void *arg)
{
	struct vcpu *vcpu = arg;
	struct error err;

	vcpu->thread_id = gettid();
	if (!jail_filter(&vcpu->all->jail, JAIL_VCPU_THREAD, &err))
		ending_declare(vcpu->all->ending, VMM_END_HOST, "%s", err.message);
	for (;;) {
		park_while_paused(vcpu->all);
		run_until_interrupted(vcpu);
	}
	return NULL;
}

static void on_kick(int signal)
{
	(void)signal; /* Its arrival is what ends KVM_RUN. */
}

static bool start_thread(struct vcpu *vcpu, struct error *err)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	errno = pthread_create(&thread, &attributes, vcpu_thread, vcpu);
	pthread_attr_destroy(&attributes);
	return errno == 0 || fail_errno(err, "cannot start a vCPU's thread");
}

/* The caller holds the lock. */
static void await_parked(struct vcpus *all)
{
	while (all->parked < all->count)
		pthread_cond_wait(&all->changed, &all->lock);
}

struct vcpus *vcpus_start(const struct kvm *kvm, struct ending *ending,
			  const struct jail_plan *jail, vcpu_access_fn *access, void *context,
			  struct error *err)
{
	struct vcpus *all = xcalloc(1, sizeof(*all) + kvm->vcpu_count * sizeof(struct vcpu));

	*all = (struct vcpus){
		.ending = ending,
		.jail = *jail,
		.process_id = getpid(),
		.access = access,
		.context = context,
	};
	pthread_mutex_init(&all->lock, NULL);
	pthread_cond_init(&all->changed, NULL);
	sigaction(JAIL_KICK_SIGNAL, &(struct sigaction){ .sa_handler = on_kick }, NULL);

	for (; all->count < kvm->vcpu_count; all->count++) {
		struct vcpu *vcpu = &all->vcpu[all->count];

		*vcpu = (struct vcpu){ .all = all, .fd = kvm->vcpu_fd[all->count] };
		vcpu->run = kvm_map_run(kvm, all->count, err);
		if (!vcpu->run || !start_thread(vcpu, err))
			return NULL;
	}

	scoped_lock(&all->lock);

	await_parked(all);
	return all;
}

static void set_running(struct vcpus *all, bool running)
{
	all->running = running;
	for (unsigned i = 0; i < all->count; i++)
		__atomic_store_n(&all->vcpu[i].run->immediate_exit, !running, __ATOMIC_SEQ_CST);
}

void vcpus_resume(struct vcpus *vcpus)
{
	scoped_lock(&vcpus->lock);

	set_running(vcpus, true);
	pthread_cond_broadcast(&vcpus->changed);
}

/* By tgkill(), since pthread_kill() would need two more system calls. */
void vcpus_pause(struct vcpus *vcpus)
{
	scoped_lock(&vcpus->lock);

	set_running(vcpus, false);
	for (unsigned i = 0; i < vcpus->count; i++)
		tgkill(vcpus->process_id, vcpus->vcpu[i].thread_id, JAIL_KICK_SIGNAL);
	await_parked(vcpus);
}
