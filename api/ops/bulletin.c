#include "api/ops/bulletin.h"

#include <string.h>

#include "api/core/ids.h"
#include "api/ops/reel.h"

#define DURATIONS_KEPT 256 /* the percentiles of a busier interval are those of its last runs */

struct durations {
	uint64_t count;
	int64_t us[DURATIONS_KEPT];
};

struct bulletin {
	pthread_mutex_t lock;
	pthread_cond_t has_events;
	struct event_cursor next;
	uint64_t version[TOPIC_COUNT];
	TAILQ_HEAD(, debut) young; /* oldest first */
	struct reel events, runs, history;
	struct figures figures;

	/* The interval so far. */
	int64_t begun_at;
	struct sample sample;
	struct durations starts, totals;
};

struct bulletin *bulletin_new(void)
{
	struct bulletin *bulletin = NEW(struct bulletin);

	pthread_mutex_init(&bulletin->lock, NULL);
	pthread_cond_init(&bulletin->has_events, NULL);
	TAILQ_INIT(&bulletin->young);
	id_fill(bulletin->next.epoch, EPOCH_CHARS);
	bulletin->events =
		(struct reel){ EVENTS_KEPT, sizeof(struct event), .describe = event_to_json };
	bulletin->runs = (struct reel){ RECENT_RUNS_MAX, sizeof(struct event),
					.describe = event_run_to_json };
	bulletin->history = (struct reel){ HISTORY_SAMPLES_MAX, sizeof(struct sample),
					   .describe = sample_to_json };
	bulletin->begun_at = now_ms();
	return bulletin;
}

void bulletin_free(struct bulletin *bulletin)
{
	reel_release(&bulletin->events);
	reel_release(&bulletin->runs);
	reel_release(&bulletin->history);
	free(bulletin);
}

static void announce(struct bulletin *bulletin, struct event *event)
{
	bulletin->next.number++;
	event->after = bulletin->next;
	event->wall_ms = wall_ms();
	reel_add(&bulletin->events, event);
	pthread_cond_broadcast(&bulletin->has_events);
}

/* `sign` is 1 or -1. */
static void count_vm(struct figures *figures, const struct vm_brief *vm, int64_t sign)
{
	figures->vms[vm->is_lasting][vm->state] += (uint64_t)sign;
	if (vm->state == SANDBOX_PAUSED)
		return;
	figures->live_vms += (uint64_t)sign;
	figures->memory_mib += (uint64_t)sign * vm->memory_mib;
}

static void raise_peaks(struct bulletin *bulletin)
{
	bulletin->sample.vms = MAX(bulletin->sample.vms, bulletin->figures.live_vms);
	bulletin->sample.memory_mib =
		MAX(bulletin->sample.memory_mib, bulletin->figures.memory_mib);
}

static void begin_youth(struct bulletin *bulletin, struct debut *debut)
{
	debut->is_young = true;
	debut->due_at = now_ms() + RUN_LISTED_AFTER_MS;
	debut->first_event = bulletin->next.number;
	TAILQ_INSERT_TAIL(&bulletin->young, debut, entry);
}

static void end_youth(struct bulletin *bulletin, struct debut *debut)
{
	debut->is_young = false;
	TAILQ_REMOVE(&bulletin->young, debut, entry);
}

void bulletin_note_vm(struct bulletin *bulletin, struct debut *debut, const struct vm_brief *before,
		      const struct vm_brief *after)
{
	scoped_lock(&bulletin->lock);
	bool is_lasting = (before ?: after)->is_lasting;

	if (!before && !is_lasting)
		begin_youth(bulletin, debut);
	bulletin->version[TOPIC_VMS] += !debut->is_young;
	bulletin->version[TOPIC_SANDBOXES]++;
	bulletin->version[TOPIC_LASTING] += is_lasting;
	if (!after && debut->is_young)
		end_youth(bulletin, debut);
	if (before)
		count_vm(&bulletin->figures, before, -1);
	if (after)
		count_vm(&bulletin->figures, after, 1);
	raise_peaks(bulletin);
	if (after && (!before || before->state != after->state))
		announce(bulletin, &(struct event){ EVENT_VM, .vm = *after });
	if (before && !after)
		announce(bulletin, &(struct event){ EVENT_VM_GONE, .vm = *before });
}

void bulletin_note_use(struct bulletin *bulletin)
{
	scoped_lock(&bulletin->lock);

	bulletin->version[TOPIC_VMS]++;
}

static void measure(struct histogram *histogram, struct durations *durations, int64_t us)
{
	histogram_add(histogram, us);
	durations->us[durations->count++ % DURATIONS_KEPT] = us;
}

void bulletin_note_run(struct bulletin *bulletin, const struct vm_brief *vm,
		       const struct run_story *story)
{
	scoped_lock(&bulletin->lock);
	struct event event = { EVENT_RUN, .vm = *vm, .story = *story };
	struct figures *figures = &bulletin->figures;

	announce(bulletin, &event);
	reel_add(&bulletin->runs, &event);
	bulletin->version[TOPIC_RUNS]++;
	bulletin->sample.runs++;
	bulletin->sample.failed_runs += story->reason != RUN_EXITED;
	figures->runs[story->reason]++;
	measure(&figures->total, &bulletin->totals, story_until_us(story, PHASE_FINISH));
	if (story->task_began)
		measure(&figures->start, &bulletin->starts, story_until_us(story, PHASE_SETUP));
	for (enum run_phase phase = 0; phase < PHASE_COUNT; phase++)
		histogram_add(&figures->phase[phase], story_phase_us(story, phase));
}

static int compare_durations(const void *a, const void *b)
{
	int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;

	return (first > second) - (first < second);
}

/* By nearest rank. It empties `durations`. */
static struct spread take_spread(struct durations *durations)
{
	size_t count = MIN(durations->count, DURATIONS_KEPT);

	durations->count = 0;
	if (count == 0)
		return (struct spread){ 0 };
	qsort(durations->us, count, sizeof(durations->us[0]), compare_durations);
	return (struct spread){ durations->us[(count * 50 - 1) / 100],
				durations->us[(count * 95 - 1) / 100] };
}

void bulletin_take_sample(struct bulletin *bulletin, int64_t cpu_ms, const struct sample *hosts)
{
	scoped_lock(&bulletin->lock);
	struct sample *sample = &bulletin->sample;
	int64_t now = now_ms(), took_ms = MAX(now - bulletin->begun_at, HISTORY_INTERVAL);

	sample->wall_ms = wall_ms();
	sample->start = take_spread(&bulletin->starts);
	sample->total = take_spread(&bulletin->totals);
	sample->paused = bulletin->figures.vms[true][SANDBOX_PAUSED];
	sample->cpu_percent = (uint64_t)(100 * cpu_ms / took_ms);
	if (hosts) {
		sample->is_hosts = true;
		sample->queued = hosts->queued;
		sample->pool_ready = hosts->pool_ready;
	}
	reel_add(&bulletin->history, sample);
	bulletin->version[TOPIC_HISTORY]++;
	bulletin->figures.cpu_ms += cpu_ms;
	bulletin->begun_at = now;
	*sample = (struct sample){ 0 };
	raise_peaks(bulletin);
}

void bulletin_figures(struct bulletin *bulletin, struct figures *figures)
{
	scoped_lock(&bulletin->lock);

	*figures = bulletin->figures;
}

struct event_cursor bulletin_present(struct bulletin *bulletin)
{
	scoped_lock(&bulletin->lock);

	return bulletin->next;
}

/* Returns the oldest run that is still young, if any. */
static const struct debut *let_runs_age(struct bulletin *bulletin)
{
	struct debut *oldest;

	while ((oldest = TAILQ_FIRST(&bulletin->young)) && oldest->due_at <= now_ms()) {
		end_youth(bulletin, oldest);
		bulletin->version[TOPIC_VMS]++;
	}
	return oldest;
}

uint64_t bulletin_version(struct bulletin *bulletin, enum topic topic, struct event_cursor *cursor)
{
	scoped_lock(&bulletin->lock);
	const struct debut *left_out = topic == TOPIC_VMS ? let_runs_age(bulletin) : NULL;

	*cursor = bulletin->next;
	if (left_out)
		cursor->number = left_out->first_event;
	return bulletin->version[topic];
}

void bulletin_print_runs(struct bulletin *bulletin, struct buf *out)
{
	scoped_lock(&bulletin->lock);

	reel_print(&bulletin->runs, true, out);
}

void bulletin_print_history(struct bulletin *bulletin, struct buf *out)
{
	scoped_lock(&bulletin->lock);

	reel_print(&bulletin->history, false, out);
}

bool bulletin_read_events(struct bulletin *bulletin, struct event_cursor *cursor, int64_t deadline,
			  struct buf *out)
{
	scoped_lock(&bulletin->lock);
	bool is_ours = streq(cursor->epoch, bulletin->next.epoch);

	if (is_ours && cursor->number == bulletin->next.number && deadline > 0)
		cond_wait_until(&bulletin->has_events, &bulletin->lock, deadline);
	if (!is_ours || cursor->number < reel_start(&bulletin->events) ||
	    cursor->number > bulletin->next.number) {
		*cursor = bulletin->next;
		return false;
	}
	for (size_t i = 0; i < EVENTS_AT_ONCE && cursor->number < bulletin->next.number; i++) {
		buf_add_text(out, reel_text(&bulletin->events, cursor->number++));
		buf_add_text(out, "\n");
	}
	return true;
}
