#include "api/core/replay.h"

#include <poll.h>
#include <sys/eventfd.h>

struct replay {
	struct core *core;
	const struct tenant *tenant;
	char *id;
	struct follower follower;
	struct wait wait;

	struct run_record record;
	struct spool spool;
	uint64_t stored; /* as far as we know */
	uint64_t skipped;
	struct file_entry file;
};

struct replay *replay_open(struct core *core, const struct tenant *tenant, const char *id,
			   int client_fd, struct error *err)
{
	scoped(replay) *replay = NEW(struct replay);

	replay->core = core;
	replay->tenant = tenant;
	replay->id = xstrdup(id);
	replay->wait = (struct wait){ NO_DEADLINE, client_fd };
	replay->spool = (struct spool){ .fd = -1, .key = kept_output_key(tenant, id) };
	replay->follower =
		(struct follower){ .run = replay->id, .bell_fd = eventfd(0, EFD_CLOEXEC) };
	keeper_follow(core->keeper, &replay->follower);

	if (replay->follower.bell_fd < 0)
		fail_errno(err, "cannot make an eventfd");
	else if (!ledger_find(core->ledger, tenant, id, &replay->record, err))
		return NULL;
	else if (!replay->record.kept)
		fail_as(err, ERROR_CONFLICT, "the output of %s is not kept; \"detach\" does that",
			id);
	else
		replay->spool.fd = blobs_read(core->records.outputs, id, err);
	return replay->spool.fd < 0 ? NULL : take(replay);
}

void replay_free(struct replay *replay)
{
	keeper_unfollow(replay->core->keeper, &replay->follower);
	close_fd(&replay->follower.bell_fd);
	spool_release(&replay->spool);
	free(replay->id);
	free(replay);
}

const struct run_record *replay_record(const struct replay *replay)
{
	return &replay->record;
}

void replay_skip(struct replay *replay, uint64_t types)
{
	replay->skipped = types;
}

/* Waits until there is more to read, or there never will be. */
static bool catch_up(struct replay *replay, struct error *err)
{
	struct run_record *record = &replay->record;
	eventfd_t rings;

	while (!record->finished && replay->spool.offset >= replay->stored) {
		if (!keeper_progress(replay->core->keeper, replay->id, &replay->stored)) {
			if (!ledger_find(replay->core->ledger, replay->tenant, replay->id, record,
					 err))
				return false;
			if (!record->finished)
				return fail(err, "the run could not be started");
		} else if (replay->spool.offset >= replay->stored) {
			if (!io_wait(replay->follower.bell_fd, POLLIN, replay->wait, err))
				return false;
			eventfd_read(replay->follower.bell_fd, &rings);
		}
	}
	if (record->finished)
		replay->stored = record->output_bytes;
	return true;
}

static bool read_event(struct replay *replay, struct run_event *event, struct error *err)
{
	struct frame frame;

	if (!spool_read(&replay->spool, &frame, replay->skipped, err))
		return false;
	*event = (struct run_event){ frame.type, frame.data, frame.len, .file = &replay->file };
	if (frame.type != FRAME_FILE || !frame.data)
		return true;

	scoped_json *object = frame_json(&frame, err);

	return object && file_entry_from_json(&replay->file, object, err);
}

struct run_event replay_next(struct replay *replay)
{
	struct run_record *record = &replay->record;
	struct run_event event;
	struct error err;
	bool ok;

	while ((ok = catch_up(replay, &err)) && replay->spool.offset < replay->stored &&
	       (ok = read_event(replay, &event, &err)))
		if (!(replay->skipped & BIT(event.type)))
			return event;

	if (!ok && !record->interrupted)
		run_result_set(&record->result,
			       err.kind == ERROR_CANCELLED ? RUN_CANCELLED : RUN_VM_FAILED,
			       "cannot read the kept output: %s", err.message);
	record->finished = true;
	record->output_bytes = 0;
	return (struct run_event){ .type = FRAME_EXIT, .result = &record->result };
}
