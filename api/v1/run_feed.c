#include "api/v1/run_feed.h"

void run_feed_from_run(struct run_feed *feed, struct run *run)
{
	snprintf(feed->id, sizeof(feed->id), "%s", run_id(run));
	feed->run = run;
}

bool run_feed_from_replay(struct run_feed *feed, struct core *core, const struct tenant *tenant,
			  const char *id, int client_fd, struct error *err)
{
	feed->replay = replay_open(core, tenant, id, client_fd, err);
	if (feed->id != id)
		snprintf(feed->id, sizeof(feed->id), "%s", id);
	return feed->replay != NULL;
}

void run_feed_release(struct run_feed *feed)
{
	if (feed->run)
		run_free(take(feed->run));
	if (feed->replay)
		replay_free(take(feed->replay));
}

struct run_event run_feed_next(struct run_feed *feed)
{
	return feed->run ? run_next(feed->run) : replay_next(feed->replay);
}

bool run_feed_returns_files(const struct run_feed *feed)
{
	return feed->run ? run_spec(feed->run)->return_files
			 : replay_record(feed->replay)->returns_files;
}

/* Somebody may be paging through the output, which is no reason to end the task early. */
int64_t run_feed_patience(const struct run_feed *feed)
{
	return (feed->run ? run_spec(feed->run)->timeout_ms : RUN_TIMEOUT_DEFAULT) +
	       SILENCE_TIMEOUT;
}

json_t *run_feed_running_json(const char *id)
{
	return json_pack("{ss ss}", "id", id, "state", "running");
}
