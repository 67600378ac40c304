/*
 * The lists begin to bind when the VM is built, so they have nothing that makes a thread, a ring, a
 * VM or a mapping of a file. Neither do they have what abort() needs: it counts as a violation.
 *
 * io_uring's workers and KVM's own thread are started by the kernel, and make no system calls.
 */
#include "vmm/jail/rules.h"

#include <linux/falloc.h>
#include <linux/futex.h>
#include <linux/if_tun.h>
#include <linux/io_uring.h>
#include <linux/kvm.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/vmm_protocol.h"
#include "vmm/pagemap_scan.h"

/* clang-format off */
#define IS(index, value) { index, UINT32_MAX, (uint32_t)(value) }
#define LACKS(index, bits) { index, bits, 0 }

#define CALL(name, why, ...) { .call = SYS_##name, .reason = why, .only_if = { __VA_ARGS__ } }
#define IOCTL(request, why) CALL(ioctl, why, IS(1, request))
#define FUTEX(op, why) \
	CALL(futex, why, { 1, ~(uint32_t)FUTEX_CLOCK_REALTIME, (op) | FUTEX_PRIVATE_FLAG })

static const struct jail_rule device_thread[] = {
	CALL(epoll_wait,	"the event loop"),
	CALL(epoll_ctl,		"connections come and go"),
	CALL(timerfd_settime,	"a disk waits for its rate limit"),
	CALL(clock_gettime,	"deadlines, where the vDSO cannot read the host's clock"),

	CALL(accept4,		"the daemon connects for each operation", IS(0, VMM_LISTENER_FD)),
	CALL(recvmsg,		"a request, with its descriptors; a frame"),
	CALL(sendmsg,		"replies, a save, the guest's streams and frames", LACKS(2, MSG_OOB)),
	CALL(read,		"the daemon's side of a stream"),
	CALL(shutdown,		"the guest half-closes a stream"),
	CALL(close,		"a connection is over"),
	CALL(write,		"eventfds: interrupts, and waking the loop"),
	CALL(writev,		"last words, the C library's too", IS(0, 2)),

	CALL(io_uring_enter,	"the disks, through rings that can only read and write them"),
	CALL(pread64,		"the disks without io_uring; pagemap"),
	CALL(pwrite64,		"the disks without io_uring; a snapshot, a working set"),
	CALL(fallocate,		"the guest has discarded blocks",
				IS(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)),

	CALL(brk,		"malloc's heap"),
	CALL(mmap,		"malloc's large blocks: never executable, never a file",
				IS(2, PROT_READ | PROT_WRITE), IS(3, MAP_PRIVATE | MAP_ANONYMOUS)),
	CALL(mremap,		"realloc of those", IS(3, MREMAP_MAYMOVE)),
	CALL(munmap,		"free of those"),
	CALL(madvise,		"the guest has freed memory", IS(2, MADV_DONTNEED)),

	FUTEX(FUTEX_WAIT,	"a lock that a vCPU holds"),
	FUTEX(FUTEX_WAIT_BITSET, "waiting for the vCPUs to pause"),
	FUTEX(FUTEX_WAKE,	"unlocking, and resuming the vCPUs"),
	CALL(tgkill,		"pausing a vCPU", IS(2, JAIL_KICK_SIGNAL)),

	IOCTL(SCAN_PAGEMAP,	"a snapshot: which pages have changed"),
	IOCTL(KVM_CHECK_EXTENSION, "a snapshot: how large the XSAVE area is"),
	IOCTL(KVM_GET_MP_STATE,	"a snapshot: whether a vCPU is halted"),
	IOCTL(KVM_GET_REGS,	"a snapshot: the general registers"),
	IOCTL(KVM_GET_VCPU_EVENTS, "a snapshot: pending exceptions and interrupts"),
#ifdef __x86_64__
	IOCTL(KVM_GET_CPUID2,	"a snapshot: the CPU that the guest was shown"),
	IOCTL(KVM_GET_TSC_KHZ,	"a snapshot: the TSC's rate"),
	IOCTL(KVM_GET_SREGS,	"a snapshot: segments and control registers"),
	IOCTL(KVM_GET_XSAVE,	"a snapshot: vector registers, before Linux 5.17"),
	IOCTL(KVM_GET_XSAVE2,	"a snapshot: vector registers, of any size"),
	IOCTL(KVM_GET_XCRS,	"a snapshot: which of those are on"),
	IOCTL(KVM_GET_DEBUGREGS, "a snapshot: breakpoints"),
	IOCTL(KVM_GET_MSRS,	"a snapshot: model-specific registers"),
	IOCTL(KVM_GET_LAPIC,	"a snapshot: a local APIC"),
	IOCTL(KVM_GET_IRQCHIP,	"a snapshot: the PICs and the I/O APIC"),
	IOCTL(KVM_GET_CLOCK,	"a snapshot: the guest's clock"),
#endif

	CALL(exit_group,	"the VM has ended"),
	{ 0 },
};

static const struct jail_rule only_if_described[] = {
	CALL(readv,		"a frame from a TAP"),
	CALL(writev,		"a frame to a TAP"),
	IOCTL(TUNSETOFFLOAD,	"what the guest's driver can take from a TAP"),
	CALL(getrandom,		"the entropy device"),
	CALL(fdatasync,		"the guest flushes a drive, without io_uring"),
	CALL(lseek,		"the size of a drive's new file", IS(2, SEEK_END)),
	CALL(io_uring_register,	"that file takes the old one's place in its ring",
				IS(1, IORING_REGISTER_FILES_UPDATE)),
#ifdef __x86_64__
	IOCTL(KVM_KVMCLOCK_CTRL, "a pause is no lockup"),
	IOCTL(KVM_GET_PIT2,	"a snapshot: the PIT"),
#endif
	{ 0 },
};

/* A vCPU's thread allocates nothing, so it needs none of malloc's calls. */
static const struct jail_rule vcpu_thread[] = {
	IOCTL(KVM_RUN,		"running the guest"),
	CALL(write,		"eventfds: interrupts, and waking the loop"),

	FUTEX(FUTEX_WAIT,	"a lock that another thread holds"),
	FUTEX(FUTEX_WAIT_BITSET, "being paused"),
	FUTEX(FUTEX_WAKE,	"unlocking, and saying that it has paused"),
	CALL(rt_sigreturn,	"the end of the kick's handler"),

	CALL(clock_gettime,	"the console's rate, where the vDSO cannot read the host's clock"),
	CALL(clock_nanosleep,	"waiting out a flood on the console"),
	CALL(restart_syscall,	"that wait goes on after the process was stopped or frozen"),
	{ 0 },
};
/* clang-format on */

const struct jail_rules jail_rules[JAIL_THREAD_COUNT] = {
	[JAIL_DEVICE_THREAD] = { "device", device_thread, NULL },
	[JAIL_VCPU_THREAD] = { "vcpu", vcpu_thread, NULL },
	[JAIL_DESCRIBED_THREAD] = { "described", device_thread, only_if_described },
};
