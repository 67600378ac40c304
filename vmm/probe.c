#include "vmm/probe.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>

#include "vmm/arch.h"

#define TRIAL_SECONDS 10

static void on_alarm(int signal)
{
	(void)signal; /* Its arrival is what ends KVM_RUN. */
}

static bool run_trial(int system_fd, struct error *err)
{
	scoped(loop) *loop = loop_new(err);
	struct ending *ending = loop ? ending_new(loop, err) : NULL;
	struct guest_mem mem;
	struct kvm kvm;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	alarm(TRIAL_SECONDS);
	return ending && arch_mem_init(&mem, MiB(1), err) && kvm_init(&kvm, system_fd, &mem, err) &&
	       board_new(BOARD_BARE, &kvm, ending, NULL, err) && kvm_add_vcpus(&kvm, 1, err) &&
	       arch_try_guest(&kvm, &mem, err);
}

static enum kvm_probe explain_closed_door(void)
{
	if (!arch_cpu_can_virtualize()) {
		puts("this CPU offers no virtualization; turn on VT-x or AMD-V in the firmware or, "
		     "if this is a VM, nested virtualization");
		return KVM_PROBE_MISSING;
	}
	if (errno == EACCES || errno == EPERM) {
		puts("you may not use " KVM_DEVICE "; run `sudo usermod -aG kvm $USER` and log in "
		     "again");
		return KVM_PROBE_DENIED;
	}
	printf("cannot open " KVM_DEVICE " (%m); run `sudo modprobe kvm_intel` or `sudo modprobe "
	       "kvm_amd`, and give a container `--device " KVM_DEVICE "`\n");
	return KVM_PROBE_MISSING;
}

enum kvm_probe probe_kvm(void)
{
	int system_fd = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);
	struct error err;

	if (system_fd < 0)
		return explain_closed_door();
	if (!run_trial(system_fd, &err)) {
		printf(KVM_DEVICE " opens but cannot run Linux (%s); %s\n", err.message,
		       arch_cpu_can_virtualize()
			       ? "stop any other hypervisor, and see `dmesg` for KVM's complaints"
			       : "use a host with VT-x or AMD-V, or with nested virtualization");
		return KVM_PROBE_UNUSABLE;
	}
	puts("KVM ran a test guest");
	return KVM_PROBE_WORKS;
}
