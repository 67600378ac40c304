#include "api/ops/cards.h"

static void post(struct card *card, const struct vm_brief *before, const struct vm_brief *after)
{
	for (size_t i = 0; i < WINDOWS; i++)
		bulletin_note_vm(card->window[i]->bulletin, &card->debut[i], before, after);
}

static void *arrived(void *context, const struct sandbox_info *info)
{
	struct monitor *monitor = context;
	struct card *card = NEW(struct card);

	card->window[HOSTS] = window_open(monitor->windows, NULL);
	card->window[TENANTS] = window_open(monitor->windows, info->tenant);
	card->vm = vm_brief_of(info);
	card->gauge = gauge_new();
	post(card, NULL, &card->vm);
	return card;
}

static void changed(void *note, const struct sandbox_info *info)
{
	struct card *card = note;
	struct vm_brief before = card->vm;

	if (info->state == SANDBOX_PAUSED || before.state == SANDBOX_PAUSED) {
		gauge_release(&card->gauge);
		card->gauge = gauge_new();
	}
	if (info->state == SANDBOX_STOPPED) /* no sample will come to say so */
		card->gauge.cpu_percent = card->gauge.use.cpu_percent = 0;
	card->vm = vm_brief_of(info);
	buf_release(&card->as_vm);
	buf_release(&card->as_sandbox);
	card->is_bulky = false;
	post(card, &before, &card->vm);
}

static void called(void *note)
{
	gauge_expect_work(&((struct card *)note)->gauge, now_ms());
}

static void ran(void *note, const struct run_story *story)
{
	const struct card *card = note;

	for (size_t i = 0; i < WINDOWS; i++)
		bulletin_note_run(card->window[i]->bulletin, &card->vm, story);
}

static void left(void *note)
{
	scoped_heap struct card *card = note;

	post(card, &card->vm, NULL);
	for (size_t i = 0; i < WINDOWS; i++)
		window_close(card->window[i]);
	gauge_release(&card->gauge);
	buf_release(&card->as_vm);
	buf_release(&card->as_sandbox);
}

void cards_deal(struct monitor *monitor)
{
	sandboxes_observe(monitor->core->sandboxes,
			  &(struct observer){ monitor, arrived, changed, called, ran, left });
}

struct round {
	int64_t now;
	bool is_watched, has_asked;
	struct buf due; /* ids, each with its NUL */
};

/* In any other state its VMM is busy, or stopped, or about to go. */
static bool can_be_sampled(const struct sandbox_info *info, const struct machine *machine)
{
	return machine && info->state == SANDBOX_RUNNING;
}

static void find_due(void *context, void *note, const struct sandbox_info *info,
		     const struct machine *machine)
{
	struct round *round = context;
	struct card *card = note;

	if (can_be_sampled(info, machine) &&
	    gauge_is_due(&card->gauge, machine_last_cpu(machine), round->now, round->is_watched))
		buf_add(&round->due, info->id, sizeof(info->id));
}

static void sample(void *context, void *note, const struct sandbox_info *info,
		   const struct machine *machine)
{
	struct round *round = context;
	struct card *card = note;

	if (can_be_sampled(info, machine) && gauge_sample(&card->gauge, machine)) {
		buf_release(&card->as_vm);
		for (size_t i = 0; i < WINDOWS; i++)
			bulletin_note_use(card->window[i]->bulletin);
	}
	round->has_asked |= gauge_awaits_answer(&card->gauge, round->now);
}

/* The table's lock is let go between two VMs, so that no run waits for more than one. */
bool cards_sample(struct monitor *monitor, bool is_watched)
{
	struct sandboxes *table = monitor->core->sandboxes;
	struct round round = { .now = now_ms(), .is_watched = is_watched };
	struct error gone;

	sandboxes_inspect_seated(table, find_due, &round);
	for (size_t at = 0; at < round.due.len; at += SANDBOX_ID_CHARS + 1)
		sandboxes_inspect(table, NULL, round.due.data + at, sample, &round, &gone);
	buf_release(&round.due);
	return round.has_asked;
}

static void copy_console(void *out, void *note, const struct sandbox_info *info,
			 const struct machine *machine)
{
	struct gauge *gauge = &((struct card *)note)->gauge;

	(void)info;
	(void)machine;
	gauge->is_wanted = true;
	buf_add(out, buf_text(&gauge->console), gauge->console.len);
}

bool cards_console(struct monitor *monitor, const struct tenant *scope, const char *id,
		   struct buf *out, struct error *err)
{
	return sandboxes_inspect(monitor->core->sandboxes, scope, id, copy_console, out, err);
}
