#include "api/core/supervisor.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "common/log.h"
#include "common/scope.h"

#define WAIT_BY_PIDFD ((idtype_t)3) /* P_PIDFD, which glibc has only since 2.36 */

struct ward {
	LIST_ENTRY(ward) entry;
	struct supervisor *supervisor;
	struct vmm_process process;
	int64_t deadline;
	atomic_bool expired;
	_Atomic int64_t died_at; /* NO_DEADLINE until then */
	_Atomic int64_t cpu_ms, cpu_read_at;
	bool released, left;
	void (*gone)(void *context);
	void *context;
};

struct supervisor {
	pthread_t thread;
	int epoll_fd; /* the bell, and every ward's pidfd */
	int bell_fd;

	pthread_mutex_t lock;
	LIST_HEAD(, ward) wards;
	int64_t wakes_at;
	bool stopping;
};

bool ward_signal(const struct ward *ward, int signal)
{
	return syscall(SYS_pidfd_send_signal, ward->process.pidfd, signal, NULL, 0) == 0;
}

void ward_kill(const struct ward *ward)
{
	ward_signal(ward, SIGKILL);
}

/* A process keeps its id and its clock until it is reaped, and so long it takes signals. */
int64_t ward_cpu_ms(struct ward *ward)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(ward->process.pid, &clock) != 0 ||
	    clock_gettime(clock, &used) < 0 || !ward_signal(ward, 0))
		return ward->cpu_ms;

	int64_t ms = SECONDS(used.tv_sec) + used.tv_nsec / 1000000;

	ward->cpu_ms = ms;
	ward->cpu_read_at = now_ms();
	return ms;
}

struct cpu_reading ward_last_cpu(const struct ward *ward)
{
	return (struct cpu_reading){ .ms = ward->cpu_ms, .at = ward->cpu_read_at };
}

/* The signal that killed it; 0 if it exited, or lives. */
static int await_death(const struct ward *ward, int options)
{
	siginfo_t info = { 0 };

	waitid(WAIT_BY_PIDFD, (id_t)ward->process.pidfd, &info, WEXITED | options);
	return info.si_code == CLD_EXITED ? 0 : info.si_status;
}

bool ward_broke_filter(const struct ward *ward, struct wait wait)
{
	struct error ignored;

	return io_wait(ward->process.pidfd, POLLIN, wait, &ignored) &&
	       await_death(ward, WNOHANG | WNOWAIT) == SIGSYS;
}

/* Under the lock, when the thread can have no event for it in hand. */
static void forget(struct ward *ward)
{
	LIST_REMOVE(ward, entry);
	epoll_ctl(ward->supervisor->epoll_fd, EPOLL_CTL_DEL, ward->process.pidfd, NULL);
	close_fd(&ward->process.cgroup_fd);
	close_fd(&ward->process.lease_fd);
	close(ward->process.pidfd);
	free(ward);
}

static void bury(struct ward *ward)
{
	struct supervisor *supervisor = ward->supervisor;
	int signal = await_death(ward, 0);

	if (signal == SIGSYS)
		log_line("VMM %d was killed for a seccomp violation; the kernel's log names the "
			 "call",
			 ward->process.pid);
	else if (signal != 0 && signal != SIGKILL)
		log_line("VMM %d crashed: %s", ward->process.pid, sigdescr_np(signal));

	scoped_lock(&supervisor->lock);

	forget(ward);
	if (supervisor->stopping)
		eventfd_write(supervisor->bell_fd, 1);
}

static void note_death(struct ward *ward)
{
	pthread_mutex_lock(&ward->supervisor->lock);

	void (*gone)(void *context) = take(ward->gone);
	void *context = ward->context;
	bool released = ward->released;

	pthread_mutex_unlock(&ward->supervisor->lock);
	if (ward->died_at == NO_DEADLINE)
		ward->died_at = now_ms();
	if (released)
		bury(ward);
	if (gone)
		gone(context);
}

/* Has the thread look at the ward once it is dead, even if it has before. Under the lock. */
static bool watch(struct ward *ward)
{
	struct epoll_event exited = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = ward };
	int epoll_fd = ward->supervisor->epoll_fd, pidfd = ward->process.pidfd;

	return epoll_ctl(epoll_fd, EPOLL_CTL_MOD, pidfd, &exited) == 0 ||
	       epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pidfd, &exited) == 0;
}

/* Kills what is due and says when to look again. False when the thread's work is over. */
static bool make_rounds(struct supervisor *supervisor, int64_t *next)
{
	scoped_lock(&supervisor->lock);
	int64_t now = now_ms();

	*next = NO_DEADLINE;
	for (struct ward *ward = LIST_FIRST(&supervisor->wards), *after; ward; ward = after) {
		after = LIST_NEXT(ward, entry);
		if (ward->left) {
			forget(ward);
			continue;
		}
		if (ward->deadline <= now) {
			ward->deadline = NO_DEADLINE;
			ward->expired = true;
			ward_kill(ward);
		}
		*next = MIN(*next, ward->deadline);
	}
	supervisor->wakes_at = *next;
	return !supervisor->stopping || !LIST_EMPTY(&supervisor->wards);
}

static void *supervise(void *arg)
{
	struct supervisor *supervisor = arg;
	struct epoll_event event;

	for (int64_t next; make_rounds(supervisor, &next);)
		if (epoll_wait(supervisor->epoll_fd, &event, 1, timeout_until(next)) == 1 &&
		    event.data.ptr)
			note_death(event.data.ptr);
	return NULL;
}

static void supervisor_free(struct supervisor *supervisor)
{
	close_fd(&supervisor->epoll_fd);
	close_fd(&supervisor->bell_fd);
	free(supervisor);
}

struct supervisor *supervisor_start(struct error *err)
{
	struct supervisor *supervisor = NEW(struct supervisor);
	struct epoll_event bell = { .events = EPOLLIN | EPOLLET };

	supervisor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	supervisor->bell_fd = eventfd(0, EFD_CLOEXEC);
	pthread_mutex_init(&supervisor->lock, NULL);
	if (epoll_ctl(supervisor->epoll_fd, EPOLL_CTL_ADD, supervisor->bell_fd, &bell) == 0)
		errno = pthread_create(&supervisor->thread, NULL, supervise, supervisor);
	if (errno == 0)
		return supervisor;
	fail_errno(err, "cannot start the supervisor");
	supervisor_free(supervisor);
	return NULL;
}

void supervisor_stop(struct supervisor *supervisor)
{
	pthread_mutex_lock(&supervisor->lock);
	supervisor->stopping = true;
	pthread_mutex_unlock(&supervisor->lock);
	eventfd_write(supervisor->bell_fd, 1);
	pthread_join(supervisor->thread, NULL);
	supervisor_free(supervisor);
}

struct ward *supervisor_adopt(struct supervisor *supervisor, const struct vmm_process *process)
{
	scoped_lock(&supervisor->lock);
	struct ward *ward = NEW(struct ward);

	*ward = (struct ward){ .supervisor = supervisor,
			       .process = *process,
			       .deadline = NO_DEADLINE,
			       .died_at = NO_DEADLINE };
	LIST_INSERT_HEAD(&supervisor->wards, ward, entry);
	return ward;
}

const struct vmm_process *ward_process(const struct ward *ward)
{
	return &ward->process;
}

void ward_set_deadline(struct ward *ward, int64_t deadline)
{
	struct supervisor *supervisor = ward->supervisor;
	scoped_lock(&supervisor->lock);

	ward->deadline = deadline;
	if (deadline < supervisor->wakes_at) {
		supervisor->wakes_at = deadline;
		eventfd_write(supervisor->bell_fd, 1);
	}
}

bool ward_has_expired(const struct ward *ward)
{
	return ward->expired;
}

int64_t ward_lived_until(const struct ward *ward)
{
	int64_t now = now_ms(), died_at = ward->died_at;

	return MIN(now, died_at);
}

void ward_when_gone(struct ward *ward, void (*gone)(void *context), void *context)
{
	scoped_lock(&ward->supervisor->lock);

	ward->gone = gone;
	ward->context = context;
	watch(ward);
}

void ward_release(struct ward *ward)
{
	pthread_mutex_t *lock = &ward->supervisor->lock;

	ward_kill(ward);
	pthread_mutex_lock(lock);
	ward->released = true;

	bool is_watched = watch(ward);

	pthread_mutex_unlock(lock);
	if (!is_watched)
		note_death(ward);
}

void ward_leave(struct ward *ward)
{
	struct supervisor *supervisor = ward->supervisor;

	pthread_mutex_lock(&supervisor->lock);

	void (*gone)(void *context) = take(ward->gone);
	void *context = ward->context;

	ward->left = true;
	pthread_mutex_unlock(&supervisor->lock);
	eventfd_write(supervisor->bell_fd, 1);
	if (gone)
		gone(context);
}
