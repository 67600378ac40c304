#include "api/core/pool.h"

#include <sched.h>
#include <sys/queue.h>

#include "common/log.h"

/* Refilling waits this long for an idle CPU, and then takes a busy one. */
#define PATIENCE SECONDS(1)

/* After a failure it pauses, twice as long each time. */
#define PAUSE_MIN 100
#define PAUSE_MAX MINUTES(1)

struct rack {
	struct pool *pool;
	rack_maker *make;
	void *context;
	unsigned size;

	/* Under the pool's lock. */
	TAILQ_ENTRY(rack) entry;
	int64_t taken_at, not_before, pause;
	unsigned count;
	struct machine *ready[];
};

struct pool {
	unsigned host_cpus;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed, refilled;
	bool stopping;
	unsigned busy_vcpus;
	TAILQ_HEAD(, rack) racks;
	const struct rack *refilling; /* or NULL */
};

static int64_t due_at(const struct rack *rack)
{
	bool cpu_is_idle = rack->pool->busy_vcpus < rack->pool->host_cpus;

	if (rack->count == rack->size)
		return NO_DEADLINE;
	return MAX(rack->not_before, cpu_is_idle ? 0 : rack->taken_at + PATIENCE);
}

/* Under the lock. NULL if all are full. */
static struct rack *neediest(struct pool *pool)
{
	struct rack *first = NULL, *rack;

	TAILQ_FOREACH(rack, &pool->racks, entry)
		if (due_at(rack) < (first ? due_at(first) : NO_DEADLINE))
			first = rack;
	return first;
}

/* NULL when the pool is stopping. The rack goes to the back, so that none starves another. */
static struct rack *await_need(struct pool *pool)
{
	scoped_lock(&pool->lock);

	while (!pool->stopping) {
		struct rack *rack = neediest(pool);

		if (!rack) {
			pthread_cond_wait(&pool->changed, &pool->lock);
		} else if (now_ms() < due_at(rack)) {
			cond_wait_until(&pool->changed, &pool->lock, due_at(rack));
		} else {
			TAILQ_REMOVE(&pool->racks, rack, entry);
			TAILQ_INSERT_TAIL(&pool->racks, rack, entry);
			pool->refilling = rack;
			return rack;
		}
	}
	return NULL;
}

static void *refill(void *arg)
{
	struct pool *pool = arg;
	struct error err;

	for (struct rack *rack; (rack = await_need(pool));) {
		struct machine *machine = rack->make(rack->context, &err);
		scoped_lock(&pool->lock);

		if (machine) {
			rack->ready[rack->count++] = machine;
			rack->pause = PAUSE_MIN;
		} else {
			log_line("cannot fill the pool: %s", err.message);
			rack->not_before = now_ms() + rack->pause;
			rack->pause = MIN(2 * rack->pause, PAUSE_MAX);
		}
		pool->refilling = NULL;
		pthread_cond_broadcast(&pool->refilled);
	}
	return NULL;
}

struct pool *pool_start(struct error *err)
{
	scoped_heap struct pool *pool = NEW(struct pool);
	cpu_set_t cpus;

	*pool = (struct pool){
		.host_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
				     ? (unsigned)CPU_COUNT(&cpus)
				     : CPU_SETSIZE,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.refilled = PTHREAD_COND_INITIALIZER,
	};
	TAILQ_INIT(&pool->racks);
	errno = pthread_create(&pool->thread, NULL, refill, pool);
	if (errno == 0)
		return take(pool);
	fail_errno(err, "cannot start the pool");
	return NULL;
}

void pool_stop(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_cond_signal(&pool->changed);
	pthread_mutex_unlock(&pool->lock);
	pthread_join(pool->thread, NULL);
	free(pool);
}

void pool_note_load(struct pool *pool, unsigned busy_vcpus)
{
	scoped_lock(&pool->lock);

	pool->busy_vcpus = busy_vcpus;
	if (neediest(pool))
		pthread_cond_signal(&pool->changed);
}

struct rack *rack_new(struct pool *pool, unsigned size, rack_maker *make, void *context)
{
	struct rack *rack = xcalloc(1, sizeof(*rack) + size * sizeof(*rack->ready));
	scoped_lock(&pool->lock);

	*rack = (struct rack){ pool, make, context, size, .pause = PAUSE_MIN };
	TAILQ_INSERT_TAIL(&pool->racks, rack, entry);
	pthread_cond_signal(&pool->changed);
	return rack;
}

void rack_free(struct rack *rack)
{
	struct pool *pool = rack->pool;

	pthread_mutex_lock(&pool->lock);
	TAILQ_REMOVE(&pool->racks, rack, entry);
	while (pool->refilling == rack)
		pthread_cond_wait(&pool->refilled, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	while (rack->count > 0)
		machine_free(rack->ready[--rack->count]);
	free(rack);
}

static struct machine *take_any(struct rack *rack)
{
	scoped_lock(&rack->pool->lock);

	if (rack->count == 0)
		return NULL;
	rack->taken_at = now_ms();
	pthread_cond_signal(&rack->pool->changed);
	return rack->ready[--rack->count];
}

struct machine *rack_take(struct rack *rack)
{
	struct vmm_report report;
	struct machine *machine;

	while ((machine = take_any(rack)) && machine_has_ended(machine, WAIT_UNTIL(0), &report))
		machine_free(machine);
	return machine;
}

struct pool_level pool_level(struct pool *pool)
{
	scoped_lock(&pool->lock);
	struct pool_level level = { 0 };
	const struct rack *rack;

	TAILQ_FOREACH(rack, &pool->racks, entry) {
		level.size += rack->size;
		level.ready += rack->count;
	}
	return level;
}
