#include "api/templates/kiln.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "api/core/agent_client.h"
#include "api/inside/guest.h"

#define PRIME_TIMEOUT MINUTES(5)
#define RETRY_MS 20

struct mould {
	struct kiln *kiln;
	struct album_entry *entry;
	struct vm_size size;
	atomic_uint users; /* the list is one */

	/* Its maker's, until it is ready. */
	struct origin origin;
	struct checkpoint *fired; /* NULL if the entry has memory of its own */

	/* Under the kiln's lock. */
	TAILQ_ENTRY(mould) link;
	bool is_ready;
};

struct kiln {
	struct pool *pool;
	unsigned spares;
	uint64_t budget_mib;
	pthread_mutex_t lock;
	TAILQ_HEAD(, mould) moulds; /* the one used last comes first */
};

struct kiln *kiln_new(struct pool *pool, unsigned spares, uint64_t budget_mib)
{
	struct kiln *kiln = NEW(struct kiln);

	*kiln = (struct kiln){ pool, spares, budget_mib, .lock = PTHREAD_MUTEX_INITIALIZER };
	TAILQ_INIT(&kiln->moulds);
	return kiln;
}

void mould_release(struct mould *mould)
{
	if (atomic_fetch_sub(&mould->users, 1) > 1)
		return;
	if (mould->origin.spares)
		rack_free(mould->origin.spares);
	if (mould->fired)
		checkpoint_free(mould->fired);
	album_entry_release(mould->entry);
	free(mould);
}

const struct origin *mould_origin(const struct mould *mould)
{
	return &mould->origin;
}

static uint64_t weight_mib(const struct mould *mould)
{
	return origin_shared_mib(&mould->origin) + VMM_WORKING_SET_COPIED_MIB;
}

/* Takes one out of the list that is `entry`'s or past the budget, and returns the list's hold. */
static struct mould *pick_unwanted(struct kiln *kiln, const struct album_entry *entry)
{
	scoped_lock(&kiln->lock);
	uint64_t count = 0, mib = 0;
	struct mould *mould;

	TAILQ_FOREACH(mould, &kiln->moulds, link) {
		if (!mould->is_ready)
			continue;
		mib += weight_mib(mould);
		if (mould->entry == entry || ++count > MOULDS_KEPT || mib > kiln->budget_mib) {
			TAILQ_REMOVE(&kiln->moulds, mould, link);
			return mould;
		}
	}
	return NULL;
}

void kiln_forget(struct kiln *kiln, const struct album_entry *entry)
{
	for (struct mould *mould; (mould = pick_unwanted(kiln, entry));)
		mould_release(mould);
}

void kiln_free(struct kiln *kiln)
{
	for (struct mould *mould; (mould = TAILQ_FIRST(&kiln->moulds));) {
		TAILQ_REMOVE(&kiln->moulds, mould, link);
		mould_release(mould);
	}
	free(kiln);
}

/* A hold on one that is ready, or else on a new one for the caller to make. NULL to wait. */
static struct mould *claim(struct kiln *kiln, struct album_entry *entry, const struct vm_size *size,
			   bool *is_new)
{
	scoped_lock(&kiln->lock);
	struct mould *mould;

	TAILQ_FOREACH(mould, &kiln->moulds, link)
		if (mould->entry == entry && memcmp(&mould->size, size, sizeof(*size)) == 0)
			break;
	if (mould && !mould->is_ready)
		return NULL;
	*is_new = !mould;
	if (mould) {
		TAILQ_REMOVE(&kiln->moulds, mould, link);
	} else {
		mould = NEW(struct mould);
		*mould = (struct mould){ kiln, album_entry_hold(entry), *size, .users = 1 };
	}
	TAILQ_INSERT_HEAD(&kiln->moulds, mould, link);
	mould->users++;
	return mould;
}

/* An image may have no shell, and is then only booted. */
static struct run *prime(const struct origin *origin, const char *purpose,
			 const struct client *client, struct error *err)
{
	scoped_json *args = json_pack("[s]", purpose);
	struct errand errand = { prime_script, args, .may_fail = true,
				 .timeout_ms = PRIME_TIMEOUT };

	return errand_run(&errand, origin, client, err);
}

/* The seals keep a VMM that lingers from changing what later ones read. */
static bool learn_working_set(struct mould *mould, const struct client *client, struct error *err)
{
	scoped(run) *trial = prime(&mould->origin, "trial", client, err);
	scoped_fd int fd = memfd_create("working-set", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (!trial)
		return false;
	if (fd < 0)
		return fail_errno(err, "cannot make a file in memory");
	if (!agent_rehearse_network(run_machine(trial), WAIT_FOR(SILENCE_TIMEOUT), err))
		return guest_blame(err);
	if (!machine_save_working_set(run_machine(trial), fd, err))
		return false;
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
		return fail_errno(err, "cannot seal a working set");
	checkpoint_set_working_set(mould->fired, take_fd(&fd));
	return true;
}

static bool fire(struct mould *mould, const struct client *client, struct error *err)
{
	struct run *run = prime(&mould->origin, "warm-up", client, err);

	if (!run)
		return false;
	mould->fired = checkpoint_take(run_machine(run), run_tenant(run), CHECKPOINT_CACHED, err);
	run_free(run);
	mould->origin.checkpoint = mould->fired;
	mould->origin.use = CHECKPOINT_SHARING;
	mould->origin.is_primed = true;
	return mould->fired && learn_working_set(mould, client, err);
}

static struct machine *make_spare(void *context, struct error *err)
{
	const struct origin *origin = context;

	return checkpoint_start(origin->checkpoint, stock_base(origin->core->stock), origin->use,
				&origin->size, err);
}

static bool make(struct mould *mould, const struct origin *raw, const struct client *client,
		 struct error *err)
{
	struct kiln *kiln = mould->kiln;

	mould->origin = *raw;

	bool made = raw->use != CHECKPOINT_DISK_ONLY || fire(mould, client, err);

	if (made && weight_mib(mould) <= kiln->budget_mib)
		mould->origin.spares =
			rack_new(kiln->pool, kiln->spares, make_spare, &mould->origin);

	scoped_lock(&kiln->lock);

	mould->is_ready = made;
	if (!made) {
		TAILQ_REMOVE(&kiln->moulds, mould, link);
		mould->users--;
	}
	return made;
}

struct mould *kiln_get(struct kiln *kiln, struct album_entry *entry, const struct origin *raw,
		       const struct client *client, struct error *err)
{
	scoped(mould) *mould = NULL;
	bool is_new = false;

	while (!(mould = claim(kiln, entry, &raw->size, &is_new)))
		if (!io_pause((struct wait){ now_ms() + RETRY_MS, client->fd }, err))
			return NULL;
	if (is_new && !make(mould, raw, client, err)) {
		fail_context(err, "cannot prepare the template \"%s\"", client->template);
		return NULL;
	}
	/* The entry may have left while there was nothing yet to forget. */
	if (is_new)
		kiln_forget(kiln, album_entry_is_listed(entry) ? NULL : entry);
	return take(mould);
}
