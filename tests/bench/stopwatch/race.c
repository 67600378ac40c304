#include "tests/bench/stopwatch/race.h"

#include <stdatomic.h>

#include "tests/bench/stopwatch/counters.h"
#include "tests/bench/stopwatch/rest.h"

struct race {
	const struct contender *contender;
	const json_t *job;
	struct counters *counters; /* or NULL */
	int64_t started_us;
	json_t *result;

	struct trial *trials;
	size_t count, prepared, reaped;
	atomic_size_t next;
	atomic_bool has_failed;
	struct error *err; /* whoever fails first fills it in */
};

static size_t number(const json_t *job, const char *key)
{
	return (size_t)MAX(json_integer_value(json_object_get(job, key)), 1);
}

static bool prepare(struct race *race, struct error *err)
{
	while (race->prepared < race->count) {
		struct trial *trial = &race->trials[race->prepared];

		*trial = (struct trial){ json_deep_copy(race->job), .number = race->prepared++ };
		if (race->contender->prepare && !race->contender->prepare(trial, err))
			return false;
	}
	return true;
}

static bool finish(const struct race *race, struct trial *trial, struct error *err)
{
	return !race->contender->finish || race->contender->finish(trial, err);
}

static void reap(struct race *race)
{
	while (race->contender->reap && race->reaped < race->prepared)
		race->contender->reap(&race->trials[race->reaped++]);
}

static void start_clock(struct race *race)
{
	rest_await_host();
	if (race->counters)
		counters_start(race->counters);
	race->started_us = now_us();
}

static void stop_clock(struct race *race)
{
	int64_t elapsed = now_us() - race->started_us;
	json_t *counts = race->counters ? counters_stop(race->counters) : NULL;

	race->result = json_pack("{sI so*}", "us", (json_int_t)elapsed, "counts", counts);
}

static bool run_one(struct race *race, struct error *err)
{
	struct trial *trial = race->trials;

	start_clock(race);
	if (!race->contender->run(trial, err))
		return false;
	stop_clock(race);
	if (json_is_true(json_object_get(race->job, "keep_answer")))
		json_object_set_new(race->result, "answer", json_text(buf_text(&trial->answer)));
	return finish(race, trial, err);
}

static void *be_client(void *arg)
{
	struct race *race = arg;
	struct error err;

	for (size_t i; !race->has_failed && (i = race->next++) < race->count;)
		if (!(race->contender->run(&race->trials[i], &err) &&
		      finish(race, &race->trials[i], &err)) &&
		    !atomic_exchange(&race->has_failed, true))
			*race->err = err;
	return NULL;
}

static bool run_many(struct race *race, struct error *err)
{
	size_t wanted = number(race->job, "clients"), started = 0;
	scoped_heap pthread_t *clients = xcalloc(wanted, sizeof(*clients));

	race->err = err;
	start_clock(race);
	while (started < wanted && pthread_create(&clients[started], NULL, be_client, race) == 0)
		started++;
	for (size_t i = 0; i < started; i++)
		pthread_join(clients[i], NULL);
	if (started < wanted)
		return fail(err, "cannot start %zu clients", wanted);
	reap(race);
	if (race->has_failed || (!race->contender->reap && !rest_await_daemon(race->job, err)))
		return false;
	stop_clock(race);
	return true;
}

json_t *race_run(const struct contender *contender, const json_t *job, struct error *err)
{
	scoped(counters) *counters =
		json_is_true(json_object_get(job, "counted")) ? counters_open() : NULL;
	size_t count = number(job, "trials");
	scoped_heap struct trial *trials = xcalloc(count, sizeof(*trials));
	struct race race = { contender, job, counters, .trials = trials, .count = count };
	bool is_done = rest_await_daemon(job, err) && prepare(&race, err) &&
		       (json_object_get(job, "trials") ? run_many : run_one)(&race, err);
	scoped_json *result = race.result;

	reap(&race);
	return is_done ? take(result) : NULL;
}
