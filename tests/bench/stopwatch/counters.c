#include "tests/bench/stopwatch/counters.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "common/io.h"

#define EVENTS "/sys/kernel/tracing/events/"

static const struct {
	const char *name, *id_path;
} tracepoints[] = {
	{ "vm_exits", EVENTS "kvm/kvm_exit/id" },
	{ "system_calls", EVENTS "raw_syscalls/sys_enter/id" },
};

/* One tracepoint, with a descriptor for each CPU that it could be opened on. */
struct counter {
	int *fds;
	size_t count;
	int64_t start;
};

struct counters {
	struct counter traced[ARRAY_LEN(tracepoints)];
	int64_t faults_start;
};

/* The number after `label` in a file, or -1. */
static int64_t number_in(const char *path, const char *label)
{
	scoped_buf text = { 0 };
	struct error ignored;
	const char *found = io_read_file(AT_FDCWD, path, KiB(64), &text, &ignored)
				    ? strstr(buf_text(&text), label)
				    : NULL;

	return found ? strtoll(found + strlen(label), NULL, 10) : -1;
}

/* perf's own count of faults leaves out those that KVM takes. */
static int64_t page_faults(void)
{
	return number_in("/proc/vmstat", "\npgfault ");
}

static struct counter counter_open(const char *id_path)
{
	int cpus = get_nprocs_conf();
	int64_t id = number_in(id_path, "");
	struct counter counter = { .fds = xcalloc((size_t)cpus, sizeof(int)) };
	struct perf_event_attr event = { PERF_TYPE_TRACEPOINT, sizeof(event),
					 .config = (uint64_t)id };

	for (int cpu = 0; id >= 0 && cpu < cpus; cpu++) {
		long fd = syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd >= 0)
			counter.fds[counter.count++] = (int)fd;
	}
	return counter;
}

static int64_t counter_read(const struct counter *counter)
{
	int64_t sum = 0, value;

	for (size_t i = 0; i < counter->count; i++)
		if (read(counter->fds[i], &value, sizeof(value)) == sizeof(value))
			sum += value;
	return sum;
}

struct counters *counters_open(void)
{
	struct counters *counters = NEW(struct counters);

	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++)
		counters->traced[i] = counter_open(tracepoints[i].id_path);
	return counters;
}

void counters_free(struct counters *counters)
{
	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++) {
		struct counter *counter = &counters->traced[i];

		while (counter->count > 0)
			close(counter->fds[--counter->count]);
		free(counter->fds);
	}
	free(counters);
}

void counters_start(struct counters *counters)
{
	counters->faults_start = page_faults();
	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++)
		counters->traced[i].start = counter_read(&counters->traced[i]);
}

json_t *counters_stop(struct counters *counters)
{
	json_t *counts = json_object();

	for (size_t i = 0; i < ARRAY_LEN(tracepoints); i++) {
		const struct counter *counter = &counters->traced[i];

		if (counter->count > 0)
			json_object_set_new(counts, tracepoints[i].name,
					    json_integer(counter_read(counter) - counter->start));
	}
	if (counters->faults_start >= 0)
		json_object_set_new(counts, "page_faults",
				    json_integer(page_faults() - counters->faults_start));
	return counts;
}
