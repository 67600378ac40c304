#include "api/ops/board.h"

#include <string.h>

#include "api/core/ids.h"
#include "api/ops/reel.h"

#define DURATIONS_KEPT 256 /* the percentiles of a busier interval are those of its last runs */

struct durations {
	uint64_t count;
	int64_t us[DURATIONS_KEPT];
};

struct board {
	pthread_mutex_t lock;
	pthread_cond_t has_events;
	struct event_cursor next;
	uint64_t version[TOPIC_COUNT];
	struct reel events, runs, history;
	struct figures figures;

	/* The interval so far. */
	int64_t begun_at;
	struct sample sample;
	struct durations starts, totals;
};

struct board *board_new(void)
{
	struct board *board = NEW(struct board);

	pthread_mutex_init(&board->lock, NULL);
	pthread_cond_init(&board->has_events, NULL);
	id_fill(board->next.epoch, EPOCH_CHARS);
	board->events =
		(struct reel){ EVENTS_KEPT, sizeof(struct event), .describe = event_to_json };
	board->runs = (struct reel){ RECENT_RUNS_MAX, sizeof(struct event),
				     .describe = event_run_to_json };
	board->history = (struct reel){ HISTORY_SAMPLES_MAX, sizeof(struct sample),
					.describe = sample_to_json };
	board->begun_at = now_ms();
	return board;
}

void board_free(struct board *board)
{
	reel_release(&board->events);
	reel_release(&board->runs);
	reel_release(&board->history);
	free(board);
}

static void announce(struct board *board, struct event *event)
{
	board->next.number++;
	event->after = board->next;
	event->wall_ms = wall_ms();
	reel_add(&board->events, event);
	pthread_cond_broadcast(&board->has_events);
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

static void raise_peaks(struct board *board)
{
	board->sample.vms = MAX(board->sample.vms, board->figures.live_vms);
	board->sample.memory_mib = MAX(board->sample.memory_mib, board->figures.memory_mib);
}

void board_note_vm(struct board *board, const struct vm_brief *before, const struct vm_brief *after)
{
	scoped_lock(&board->lock);

	board->version[TOPIC_VMS]++;
	board->version[TOPIC_SANDBOXES]++;
	if (before)
		count_vm(&board->figures, before, -1);
	if (after)
		count_vm(&board->figures, after, 1);
	raise_peaks(board);
	if (after && (!before || before->state != after->state))
		announce(board, &(struct event){ EVENT_VM, .vm = *after });
	if (before && !after)
		announce(board, &(struct event){ EVENT_VM_GONE, .vm = *before });
}

void board_note_use(struct board *board)
{
	scoped_lock(&board->lock);

	board->version[TOPIC_VMS]++;
}

static void measure(struct histogram *histogram, struct durations *durations, int64_t us)
{
	histogram_add(histogram, us);
	durations->us[durations->count++ % DURATIONS_KEPT] = us;
}

void board_note_run(struct board *board, const struct vm_brief *vm, const struct run_story *story)
{
	scoped_lock(&board->lock);
	struct event event = { EVENT_RUN, .vm = *vm, .story = *story };
	struct figures *figures = &board->figures;

	announce(board, &event);
	reel_add(&board->runs, &event);
	board->version[TOPIC_RUNS]++;
	board->sample.runs++;
	board->sample.failed_runs += story->reason != RUN_EXITED;
	figures->runs[story->reason]++;
	measure(&figures->total, &board->totals, story_until_us(story, PHASE_FINISH));
	if (story->task_began)
		measure(&figures->start, &board->starts, story_until_us(story, PHASE_SETUP));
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

void board_take_sample(struct board *board, int64_t cpu_ms, const struct sample *hosts)
{
	scoped_lock(&board->lock);
	struct sample *sample = &board->sample;
	int64_t now = now_ms(), took_ms = MAX(now - board->begun_at, HISTORY_INTERVAL);

	sample->wall_ms = wall_ms();
	sample->start = take_spread(&board->starts);
	sample->total = take_spread(&board->totals);
	sample->paused = board->figures.vms[true][SANDBOX_PAUSED];
	sample->cpu_percent = (uint64_t)(100 * cpu_ms / took_ms);
	if (hosts) {
		sample->is_hosts = true;
		sample->queued = hosts->queued;
		sample->pool_ready = hosts->pool_ready;
	}
	reel_add(&board->history, sample);
	board->version[TOPIC_HISTORY]++;
	board->figures.cpu_ms += cpu_ms;
	board->begun_at = now;
	*sample = (struct sample){ 0 };
	raise_peaks(board);
}

void board_figures(struct board *board, struct figures *figures)
{
	scoped_lock(&board->lock);

	*figures = board->figures;
}

uint64_t board_version(struct board *board, enum topic topic, struct event_cursor *cursor)
{
	scoped_lock(&board->lock);

	*cursor = board->next;
	return board->version[topic];
}

void board_print_runs(struct board *board, struct buf *out)
{
	scoped_lock(&board->lock);

	reel_print(&board->runs, true, out);
}

void board_print_history(struct board *board, struct buf *out)
{
	scoped_lock(&board->lock);

	reel_print(&board->history, false, out);
}

bool board_read_events(struct board *board, struct event_cursor *cursor, int64_t deadline,
		       struct buf *out)
{
	scoped_lock(&board->lock);
	bool is_ours = streq(cursor->epoch, board->next.epoch);

	if (is_ours && cursor->number == board->next.number && deadline > 0)
		cond_wait_until(&board->has_events, &board->lock, deadline);
	if (!is_ours || cursor->number < reel_start(&board->events) ||
	    cursor->number > board->next.number) {
		*cursor = board->next;
		return false;
	}
	for (size_t i = 0; i < EVENTS_AT_ONCE && cursor->number < board->next.number; i++) {
		buf_add_text(out, reel_text(&board->events, cursor->number++));
		buf_add_text(out, "\n");
	}
	return true;
}
