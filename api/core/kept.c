#include "api/core/kept.h"

#include <string.h>
#include <sys/eventfd.h>

#define CLAIM_RETRY_MS 20

struct job {
	LIST_ENTRY(job) entry;
	struct keeper *keeper;
	struct run *run;
	struct tenant *tenant;
	char id[SANDBOX_ID_CHARS + 1];
	struct spool spool;
	uint64_t stored; /* under the keeper's lock */
};

struct keeper {
	const struct records *records;

	pthread_mutex_t lock;
	pthread_cond_t job_ended;
	LIST_HEAD(, job) jobs;
	LIST_HEAD(, claim) claims;
	LIST_HEAD(, follower) followers;
};

struct keeper *keeper_new(const struct records *records)
{
	struct keeper *keeper = NEW(struct keeper);

	keeper->records = records;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->job_ended, NULL);
	return keeper;
}

void keeper_free(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);
	while (!LIST_EMPTY(&keeper->jobs))
		pthread_cond_wait(&keeper->job_ended, &keeper->lock);
	pthread_mutex_unlock(&keeper->lock);
	free(keeper);
}

struct cipher_key kept_output_key(const struct tenant *tenant, const char *id)
{
	struct cipher_key outputs = cipher_derive(&tenant->key, "outputs");

	return cipher_derive(&outputs, id);
}

/* Idempotency keys. Their hashes are keyed by tenant, so two tenants' never meet. */

static bool try_hold(struct keeper *keeper, struct claim *claim)
{
	scoped_lock(&keeper->lock);
	const struct claim *other;

	LIST_FOREACH(other, &keeper->claims, entry)
		if (streq(other->key_hash, claim->key_hash))
			return false;
	claim->keeper = keeper;
	LIST_INSERT_HEAD(&keeper->claims, claim, entry);
	return true;
}

void claim_release(struct claim *claim)
{
	if (!claim->keeper)
		return;

	scoped_lock(&claim->keeper->lock);

	LIST_REMOVE(claim, entry);
	claim->keeper = NULL;
}

bool keeper_claim(struct keeper *keeper, const struct tenant *tenant, const char *key,
		  const struct buf *request, int client_fd, struct claim *claim, struct error *err)
{
	struct cipher_key hash_key = cipher_derive(&tenant->key, "idempotency");

	cipher_hash(&hash_key, key, strlen(key), claim->key_hash);
	cipher_hash(&hash_key, request->data, request->len, claim->request_hash);
	while (!try_hold(keeper, claim))
		if (!io_pause((struct wait){ now_ms() + CLAIM_RETRY_MS, client_fd }, err))
			return false;

	json_t *params =
		json_pack("{ss ss}", "tenant", tenant->name, "idempotency_hash", claim->key_hash);
	scoped_json *rows =
		db_query(keeper->records->db, "run_by_idempotency", params, DB_QUICK, err);
	const json_t *earlier = json_array_get(rows, 0);

	if (!earlier)
		return rows != NULL;
	claim_release(claim);
	snprintf(claim->earlier_run, sizeof(claim->earlier_run), "%s",
		 json_get_text(earlier, "id"));
	return streq(json_get_text(earlier, "request_hash"), claim->request_hash) ||
	       fail_as(err, ERROR_CONFLICT, "this Idempotency-Key started %s, with another request",
		       claim->earlier_run);
}

/* Followers. */

void keeper_follow(struct keeper *keeper, struct follower *follower)
{
	scoped_lock(&keeper->lock);

	LIST_INSERT_HEAD(&keeper->followers, follower, entry);
}

void keeper_unfollow(struct keeper *keeper, struct follower *follower)
{
	scoped_lock(&keeper->lock);

	LIST_REMOVE(follower, entry);
}

bool keeper_progress(struct keeper *keeper, const char *id, uint64_t *bytes)
{
	scoped_lock(&keeper->lock);
	const struct job *job;

	LIST_FOREACH(job, &keeper->jobs, entry)
		if (streq(job->id, id)) {
			*bytes = job->stored;
			return true;
		}
	return false;
}

static void announce(struct job *job, bool finished)
{
	struct keeper *keeper = job->keeper;
	scoped_lock(&keeper->lock);
	const struct follower *follower;

	job->stored = job->spool.offset;
	LIST_FOREACH(follower, &keeper->followers, entry)
		if (streq(follower->run, job->id))
			eventfd_write(follower->bell_fd, 1);
	if (finished) {
		LIST_REMOVE(job, entry);
		pthread_cond_signal(&keeper->job_ended);
	}
}

/* Jobs. */

static bool store(struct job *job, const struct run_event *event, struct error *err)
{
	scoped_buf storage = { 0 };
	struct frame frame = run_event_to_frame(event, &storage);
	uint64_t reserved = spool_cost(frame.len), before = job->spool.offset;

	if (!tenant_store(job->tenant, reserved, err))
		return false;

	bool stored = spool_append(&job->spool, &frame, err);

	job->tenant->stored_bytes -= reserved - (job->spool.offset - before);
	announce(job, false);
	return stored;
}

static void job_free(struct job *job)
{
	announce(job, true);
	spool_release(&job->spool);
	free(job);
}

/* The output is on disk before the record says that it is. */
static void *keep(void *arg)
{
	struct job *job = arg;
	struct run_event event;
	struct error err;

	run_start(job->run);
	while ((event = run_next(job->run)).type != FRAME_EXIT)
		if (event.type != FRAME_STARTED && !store(job, &event, &err))
			run_stop(job->run,
				 err.kind == ERROR_QUOTA ? RUN_OUTPUT_LIMIT : RUN_VM_FAILED,
				 "cannot keep the output: %s", err.message);

	struct run_result result = *event.result;

	if (!blobs_sync(job->keeper->records->outputs, job->spool.fd, &err))
		run_result_set(&result, RUN_VM_FAILED, "cannot keep the output: %s", err.message);
	run_free_kept(job->run, &result, job->spool.offset);
	job_free(job);
	return NULL;
}

static bool record(const struct job *job, const struct claim *claim, struct error *err)
{
	json_t *params = json_pack("{ss si ss? ss?}", "run", job->id, "returns_files",
				   run_spec(job->run)->return_files, "idempotency_hash",
				   claim->keeper ? claim->key_hash : NULL, "request_hash",
				   claim->keeper ? claim->request_hash : NULL);

	return db_change(job->keeper->records->db, "keep_run", params, DB_DURABLE, err);
}

/* It is listed before it is recorded, so a follower that finds the record finds the job. */
bool keeper_start(struct keeper *keeper, struct run *run, struct claim *claim, struct error *err)
{
	struct job *job = NEW(struct job);
	pthread_t thread;

	*job = (struct job){ .keeper = keeper, .run = run, .tenant = run_tenant(run) };
	snprintf(job->id, sizeof(job->id), "%s", run_id(run));
	job->spool.key = kept_output_key(job->tenant, job->id);
	job->spool.fd = blobs_create(keeper->records->outputs, job->id, err);

	pthread_mutex_lock(&keeper->lock);
	LIST_INSERT_HEAD(&keeper->jobs, job, entry);
	pthread_mutex_unlock(&keeper->lock);

	if (job->spool.fd >= 0 && record(job, claim, err)) {
		claim_release(claim);
		run_forget_client(run);
		if (pthread_create(&thread, NULL, keep, job) == 0)
			return pthread_detach(thread) == 0;
		record(job, claim, err); /* without the claim, so that its key is free again */
		fail(err, "cannot start a thread for the run");
	}
	blobs_remove(keeper->records->outputs, job->id);
	job_free(job);
	return false;
}
