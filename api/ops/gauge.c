#include "api/ops/gauge.h"

#include <string.h>

#include "api/core/ledger.h"

#define ANSWER_PATIENCE SECONDS(1) /* then the rest is sampled without the VMM's part */
#define CPU_CREEP_MS 1000
#define MEMORY_CREEP_BYTES MiB(1)
#define WATCHED_PERIOD_MS 900
#define UNWATCHED_PERIOD SECONDS(5)
#define WORK_CPU_MS 20
#define TICKING_SHARE 1000 /* a guest's timers alone take under one part in so many of a CPU */
#define AFTER_A_CALL SECONDS(5)
#define TICKING_PERIOD MINUTES(5)

struct gauge gauge_new(void)
{
	return (struct gauge){ .sock = -1, .sampled_at = now_ms() };
}

void gauge_release(struct gauge *gauge)
{
	close_fd(&gauge->sock);
	buf_release(&gauge->console);
}

/*
 * A VM can do nothing without using its CPU clock, so that says when to sample it again. What mere
 * ticking adds to `work_ms` leaks away, until there is enough to be work.
 */
static void follow_cpu(struct gauge *gauge, struct cpu_reading cpu)
{
	int64_t passed_ms = cpu.at - gauge->cpu.at, used_ms = cpu.ms - gauge->cpu.ms;

	if (passed_ms <= 0)
		return;

	int64_t percent = 100 * used_ms / passed_ms;

	gauge->cpu_percent = gauge->cpu.at && percent > IDLE_CPU_PERCENT ? (uint64_t)percent : 0;
	if (gauge->work_ms < WORK_CPU_MS)
		gauge->work_ms = MAX(gauge->work_ms + used_ms - passed_ms / TICKING_SHARE, 0);
	gauge->cpu = cpu;
}

void gauge_expect_work(struct gauge *gauge, int64_t now)
{
	gauge->expects_work_until = now + AFTER_A_CALL;
}

/* On a fast host, a whole command may take no more CPU than ticking does on a slow one. */
static bool may_have_worked(const struct gauge *gauge, int64_t now)
{
	return gauge->work_ms >= WORK_CPU_MS || gauge->sampled_at < gauge->expects_work_until ||
	       (gauge->cpu.ms > gauge->sampled_cpu_ms && now - gauge->sampled_at >= TICKING_PERIOD);
}

bool gauge_awaits_answer(const struct gauge *gauge, int64_t now)
{
	return gauge->sock >= 0 && now - gauge->asked_at < ANSWER_PATIENCE;
}

bool gauge_is_due(struct gauge *gauge, struct cpu_reading cpu, int64_t now, bool is_watched)
{
	follow_cpu(gauge, cpu);
	if (gauge_awaits_answer(gauge, now))
		return true;
	if (now - gauge->sampled_at < (is_watched ? WATCHED_PERIOD_MS : UNWATCHED_PERIOD))
		return false;
	return !gauge->has_use || gauge->is_wanted || gauge->sock >= 0 ||
	       gauge->cpu_percent != gauge->use.cpu_percent ||
	       gauge->cpu.ms - gauge->sampled_cpu_ms >= CPU_CREEP_MS ||
	       (is_watched && may_have_worked(gauge, now));
}

/* The VMM may claim anything, and JSON's integers are signed. */
static uint64_t believable(uint64_t count)
{
	return MIN(count, BIT(53));
}

static void take_answer(struct gauge *gauge, struct vm_use *use)
{
	struct vmm_counters counters;
	const struct vmm_traffic *image = &counters.device[VMM_STOCK_IMAGE];
	const struct vmm_traffic *scratch = &counters.device[VMM_STOCK_SCRATCH];
	struct error err;

	if (!machine_take_counters(gauge->sock, &counters, &err)) {
		if (err.kind != ERROR_TIMEOUT)
			close_fd(&gauge->sock);
		return;
	}
	close_fd(&gauge->sock);
	use->disk_used_bytes = believable(counters.scratch_bytes);
	use->disk_read_bytes = believable(image->in_bytes + scratch->in_bytes);
	use->disk_written_bytes = believable(scratch->out_bytes);
	use->net_received_bytes = believable(counters.device[VMM_STOCK_NET].in_bytes);
	use->net_sent_bytes = believable(counters.device[VMM_STOCK_NET].out_bytes);
	buf_release(&gauge->console);
	buf_add(&gauge->console, counters.console, counters.console_len);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

/* Even an idle VM creeps, which would leave no ETag good for long. */
static bool has_only_crept(const struct vm_use *old, struct vm_use use)
{
	bool is_near = distance(use.cpu_ms, old->cpu_ms) < CPU_CREEP_MS &&
		       distance(use.memory_bytes, old->memory_bytes) < MEMORY_CREEP_BYTES;

	use.cpu_ms = old->cpu_ms;
	use.memory_bytes = old->memory_bytes;
	return is_near && use.cpu_percent == 0 && memcmp(&use, old, sizeof(use)) == 0;
}

bool gauge_sample(struct gauge *gauge, const struct machine *machine)
{
	struct vm_use use = gauge->use;
	struct error ignored;
	int64_t now = now_ms();

	if (gauge->sock >= 0) {
		take_answer(gauge, &use);
	} else {
		gauge->sock = machine_ask_counters(machine, &ignored);
		gauge->asked_at = now;
	}
	if (gauge_awaits_answer(gauge, now))
		return false;
	gauge->is_wanted = false;
	gauge->sampled_at = now - gauge->asked_at < ANSWER_PATIENCE ? gauge->asked_at : now;
	gauge->sampled_cpu_ms = gauge->cpu.ms;
	gauge->work_ms = 0;
	use.cpu_ms = (uint64_t)gauge->cpu.ms;
	use.cpu_percent = gauge->cpu_percent;
	use.memory_bytes = machine_own_memory(machine);
	if (gauge->has_use && has_only_crept(&gauge->use, use))
		return false;
	gauge->use = use;
	gauge->has_use = true;
	return true;
}

json_t *vm_use_to_json(const struct vm_use *use)
{
	return json_pack("{sI sI sI sI sI sI sI sI}", "cpu_ms", use->cpu_ms, "cpu_percent",
			 use->cpu_percent, "memory_bytes", use->memory_bytes, "disk_used_bytes",
			 use->disk_used_bytes, "disk_read_bytes", use->disk_read_bytes,
			 "disk_written_bytes", use->disk_written_bytes, "net_received_bytes",
			 use->net_received_bytes, "net_sent_bytes", use->net_sent_bytes);
}
