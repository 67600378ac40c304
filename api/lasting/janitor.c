#include "api/lasting/janitor.h"

#include "api/core/books.h"
#include "api/lasting/guest.h"
#include "api/lasting/life.h"
#include "common/log.h"

#define REPORT_TIMEOUT SECONDS(1)

struct janitor {
	struct core *core;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t chore_done;
	unsigned chores;
};

struct job {
	struct janitor *janitor;
	struct lasting *lasting;
	enum chore chore;
};

static void audit(const struct lasting *lasting, const char *action)
{
	static const struct caller daemon = { .actor = "daemon" };

	books_audit(lasting->core->db, &daemon, lasting->info->tenant->name, action,
		    lasting->info->id);
}

static struct run_result time_was_up(const struct lasting *lasting)
{
	struct run_result result = { 0 };

	run_result_set(&result, RUN_TIMEOUT, "%s",
		       tenant_has_cpu_left(lasting->info->tenant)
			       ? "its time was up"
			       : "this month's quota \"cpu_budget_s\" is spent");
	return result;
}

/* Each of the chores ends the turn, or the sandbox. */

static void bury(struct lasting *lasting)
{
	const char *why = sandbox_why_cancelled(lasting->sandbox);
	struct run_result result = time_was_up(lasting);
	struct vmm_report report = { 0 };
	struct error ignored;

	if (why)
		run_result_set(&result, RUN_CANCELLED, "%s", why);
	else if (!machine_has_ended(sandbox_machine(lasting->sandbox), WAIT_FOR(REPORT_TIMEOUT),
				    &report) ||
		 report.end != VMM_END_DEADLINE)
		run_result_from_vmm(&result, &report);
	audit(lasting, "sandbox.end");
	if (!life_kill(lasting, true, &result, &ignored))
		lasting_let_go(lasting);
}

/* Ending it would lose what it holds, and running on would break its deadline. */
static void stop(struct lasting *lasting, const struct error *cause)
{
	struct error ignored;

	guest_note_failure(lasting, cause);
	lasting_store(lasting, DB_ESSENTIAL, &ignored);
	lasting_let_go(lasting);
}

static void expire(struct lasting *lasting)
{
	struct run_result result = time_was_up(lasting);
	struct error err;

	audit(lasting, "sandbox.expire");
	/* If either fails, that is the state to which it is put back. */
	lasting->info->state = SANDBOX_STOPPED;
	if (!lasting->info->terms.pauses && life_kill(lasting, false, &result, &err))
		return;
	if (lasting->info->terms.pauses &&
	    life_pause(lasting, !lasting->info->terms.drops_memory, &err))
		lasting_let_go(lasting);
	else
		stop(lasting, &err);
}

/* A guest that does not answer is its tenant's to kill, as it was before the restart. */
static void wake_adopted(struct lasting *lasting)
{
	struct error err;

	lasting->info->state = SANDBOX_RUNNING;
	if (lasting->info->deadline <= now_ms())
		return;
	if (!guest_rouse(lasting, &err))
		log_line("%s did not answer when it was adopted", lasting->info->id);
	guest_insist_on_deadline(lasting);
}

/* As life_resume() takes it. */
static int64_t timeout_at_waking(const struct lasting *lasting)
{
	int64_t quota_ms = SECONDS(lasting->info->tenant->quota[QUOTA_RUN_TIME_S]);

	if (!lasting->resumes_at_start)
		return 0;
	return lasting->time_owed_ms ? MIN(lasting->time_owed_ms, quota_ms) : -1;
}

static void wake(struct lasting *lasting)
{
	struct sandbox_info *info = lasting->info;
	int64_t timeout_ms = timeout_at_waking(lasting);
	struct run_result result = time_was_up(lasting);
	struct error err;

	if (info->state == SANDBOX_RESUMING) {
		wake_adopted(lasting);
	} else if (timeout_ms < 0 && info->deadline <= now_ms()) {
		if (!info->terms.pauses && life_kill(lasting, true, &result, &err))
			return;
	} else if (life_resume(lasting, timeout_ms, true, -1, &err)) {
		audit(lasting, "sandbox.resume");
	} else {
		guest_note_failure(lasting, &err);
	}
	/* It is shown as paused, so no later daemon may hold it to its old deadline. */
	if (lasting->resumes_at_start && !lasting->core->is_closed) {
		lasting->resumes_at_start = false;
		lasting_store(lasting, DB_DURABLE | DB_ESSENTIAL, &err);
	}
	lasting_let_go(lasting);
}

static void *do_chore(void *arg)
{
	static void (*const chores[])(struct lasting *) = {
		[CHORE_BURY] = bury,
		[CHORE_WAKE] = wake,
		[CHORE_EXPIRE] = expire,
	};
	scoped_heap struct job *job = arg;

	chores[job->chore](job->lasting);

	scoped_lock(&job->janitor->lock);

	job->janitor->chores--;
	pthread_cond_signal(&job->janitor->chore_done);
	return NULL;
}

static void *make_rounds(void *arg)
{
	struct janitor *janitor = arg;
	struct job next = { .janitor = janitor };
	pthread_t thread;

	while ((next.lasting = sandboxes_await_chore(janitor->core->sandboxes, &next.chore))) {
		struct job *job = NEW(struct job);

		*job = next;
		pthread_mutex_lock(&janitor->lock);
		janitor->chores++;
		pthread_mutex_unlock(&janitor->lock);
		if (pthread_create(&thread, NULL, do_chore, job) == 0)
			pthread_detach(thread);
		else
			do_chore(job);
	}
	return NULL;
}

struct janitor *janitor_start(struct core *core, struct error *err)
{
	scoped_heap struct janitor *janitor = NEW(struct janitor);

	*janitor = (struct janitor){ .core = core,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .chore_done = PTHREAD_COND_INITIALIZER };
	errno = pthread_create(&janitor->thread, NULL, make_rounds, janitor);
	if (errno == 0)
		return take(janitor);
	fail_errno(err, "cannot start a thread");
	return NULL;
}

void janitor_stop(struct janitor *janitor)
{
	sandboxes_end_chores(janitor->core->sandboxes);
	pthread_join(janitor->thread, NULL);
	pthread_mutex_lock(&janitor->lock);
	while (janitor->chores > 0)
		pthread_cond_wait(&janitor->chore_done, &janitor->lock);
	pthread_mutex_unlock(&janitor->lock);
	free(janitor);
}

void janitor_lock_up(struct core *core, bool pause)
{
	struct error err;

	for (struct lasting *lasting; (lasting = sandboxes_take_any(core->sandboxes));) {
		struct sandbox_info *info = lasting->info;

		if (sandbox_why_cancelled(lasting->sandbox) || sandbox_has_died(lasting->sandbox)) {
			bury(lasting);
			continue;
		}
		if (info->state == SANDBOX_RESUMING)
			info->state = SANDBOX_RUNNING;
		lasting->resumes_at_start = info->state == SANDBOX_RUNNING;
		if (pause && info->state != SANDBOX_PAUSED && !life_pause(lasting, true, &err))
			log_line("%s could not be paused: %s", info->id, life_why_not_paused(&err));
		lasting_leave(lasting);
	}
}
