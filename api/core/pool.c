#include "api/core/pool.h"

#include <sched.h>
#include <string.h>

#include "common/log.h"

/* Refilling waits this long for an idle CPU, and then takes a busy one. */
#define PATIENCE SECONDS(1)

/* After a failure it pauses, twice as long each time. */
#define PAUSE_MIN 100
#define PAUSE_MAX MINUTES(1)

struct pool {
	struct snapshots *snapshots;
	unsigned size;
	unsigned host_cpus;
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	unsigned busy_vcpus;
	int64_t taken_at;
	unsigned count;
	struct machine *ready[];
};

/* False when the pool is stopping. */
static bool await_need(struct pool *pool, int64_t not_before)
{
	scoped_lock(&pool->lock);

	while (!pool->stopping) {
		bool cpu_is_idle = pool->busy_vcpus < pool->host_cpus;
		int64_t due = MAX(not_before, cpu_is_idle ? 0 : pool->taken_at + PATIENCE);

		if (pool->count == pool->size)
			pthread_cond_wait(&pool->changed, &pool->lock);
		else if (now_ms() < due)
			cond_wait_until(&pool->changed, &pool->lock, due);
		else
			return true;
	}
	return false;
}

static void *refill(void *arg)
{
	struct pool *pool = arg;
	struct clone_order order = { TEMPLATE_USUAL_SIZE, .client_fd = -1 };
	struct error err;

	for (int64_t not_before = 0, pause = PAUSE_MIN; await_need(pool, not_before);) {
		struct machine *machine = snapshots_clone(pool->snapshots, &order, &err);
		scoped_lock(&pool->lock);

		if (machine) {
			pool->ready[pool->count++] = machine;
			pause = PAUSE_MIN;
		} else {
			log_line("cannot fill the pool: %s", err.message);
			not_before = now_ms() + pause;
			pause = MIN(2 * pause, PAUSE_MAX);
		}
	}
	return NULL;
}

struct pool *pool_start(struct snapshots *snapshots, unsigned size, struct error *err)
{
	scoped_heap struct pool *pool = xcalloc(1, sizeof(*pool) + size * sizeof(*pool->ready));
	cpu_set_t cpus;

	pool->snapshots = snapshots;
	pool->size = size;
	pool->host_cpus = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
				  ? (unsigned)CPU_COUNT(&cpus)
				  : CPU_SETSIZE;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->changed, NULL);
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
	while (pool->count > 0)
		machine_free(pool->ready[--pool->count]);
	free(pool);
}

static struct machine *take_ready(struct pool *pool)
{
	scoped_lock(&pool->lock);

	if (pool->count == 0)
		return NULL;
	pool->taken_at = now_ms();
	pthread_cond_signal(&pool->changed);
	return pool->ready[--pool->count];
}

struct machine *pool_take(struct pool *pool, struct clone_order *order, struct error *err)
{
	bool is_usual = memcmp(&order->size, &TEMPLATE_USUAL_SIZE, sizeof(order->size)) == 0;
	struct machine *machine;
	struct vmm_report report;

	while (is_usual && (machine = take_ready(pool))) {
		if (!machine_has_ended(machine, WAIT_UNTIL(0), &report))
			return machine;
		machine_free(machine);
	}
	return snapshots_clone(pool->snapshots, order, err);
}

void pool_note_load(struct pool *pool, unsigned busy_vcpus)
{
	scoped_lock(&pool->lock);

	pool->busy_vcpus = busy_vcpus;
	if (pool->count < pool->size)
		pthread_cond_signal(&pool->changed);
}

unsigned pool_ready(struct pool *pool)
{
	scoped_lock(&pool->lock);

	return pool->count;
}
