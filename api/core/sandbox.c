#include "api/core/sandbox.h"

#include <sodium.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/utsname.h>

static const char id_alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";

struct sandbox {
	TAILQ_ENTRY(sandbox) entry;
	struct sandboxes *table;
	struct sandbox_info info;
	struct machine *machine; /* NULL at first */
	atomic_bool cancelled;
};

struct sandboxes {
	struct admission *admission;
	struct pool *pool;
	char node_id[NODE_ID_CHARS];

	pthread_mutex_t lock;
	TAILQ_HEAD(, sandbox) all;
	size_t count;
	unsigned vcpus;
	bool all_cancelled;
};

const char *sandbox_state_name(enum sandbox_state state)
{
	static const char *const names[] = {
		[SANDBOX_STARTING] = "starting",
		[SANDBOX_RUNNING] = "running",
		[SANDBOX_FINISHING] = "finishing",
	};

	return names[state];
}

/* Every id begins with its node's, so that a proxy can route by id alone. */
static void name_node(char node_id[NODE_ID_CHARS])
{
	uint8_t digest[crypto_generichash_BYTES_MIN];
	struct utsname host;

	uname(&host);
	crypto_generichash(digest, sizeof(digest), (uint8_t *)host.nodename, strlen(host.nodename),
			   NULL, 0);
	for (size_t i = 0; i < NODE_ID_CHARS; i++)
		node_id[i] = id_alphabet[digest[i] % strlen(id_alphabet)];
}

struct sandboxes *sandboxes_new(struct admission *admission, struct pool *pool)
{
	struct sandboxes *table = NEW(struct sandboxes);

	table->admission = admission;
	table->pool = pool;
	name_node(table->node_id);
	pthread_mutex_init(&table->lock, NULL);
	TAILQ_INIT(&table->all);
	return table;
}

void sandboxes_free(struct sandboxes *table)
{
	free(table);
}

struct sandbox_info *sandboxes_list(struct sandboxes *table, size_t *count)
{
	scoped_lock(&table->lock);
	struct sandbox_info *list = xcalloc(table->count, sizeof(*list));
	const struct sandbox *sandbox;

	*count = 0;
	TAILQ_FOREACH(sandbox, &table->all, entry)
		list[(*count)++] = sandbox->info;
	return list;
}

static struct sandbox *find(struct sandboxes *table, const char *id, struct error *err)
{
	struct sandbox *sandbox;

	TAILQ_FOREACH(sandbox, &table->all, entry)
		if (streq(sandbox->info.id, id))
			return sandbox;
	fail_as(err, ERROR_NOT_FOUND, "nothing with the id %.100s is running", id);
	return NULL;
}

static void cancel(struct sandbox *sandbox)
{
	sandbox->cancelled = true;
	if (sandbox->machine)
		machine_kill(sandbox->machine);
}

bool sandboxes_cancel(struct sandboxes *table, const char *id, struct error *err)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox = find(table, id, err);

	if (sandbox)
		cancel(sandbox);
	return sandbox != NULL;
}

void sandboxes_cancel_all(struct sandboxes *table)
{
	scoped_lock(&table->lock);
	struct sandbox *sandbox;

	table->all_cancelled = true;
	TAILQ_FOREACH(sandbox, &table->all, entry)
		cancel(sandbox);
}

/* Connecting never waits, so it can be done under the lock, which keeps the machine there. */
int sandboxes_connect(struct sandboxes *table, const char *id, struct error *err)
{
	scoped_lock(&table->lock);
	const struct sandbox *sandbox = find(table, id, err);

	if (sandbox && sandbox->info.state == SANDBOX_RUNNING)
		return machine_connect(sandbox->machine, err);
	if (sandbox)
		fail_as(err, ERROR_CONFLICT, "%s is %s", id,
			sandbox_state_name(sandbox->info.state));
	return -1;
}

static struct sandbox *enlist(struct sandboxes *table, const struct vm_size *size)
{
	struct sandbox *sandbox = NEW(struct sandbox);
	char *id = sandbox->info.id;

	sandbox->table = table;
	sandbox->info = (struct sandbox_info){ "", SANDBOX_STARTING, *size, wall_ms(), now_ms() };
	memcpy(id, table->node_id, NODE_ID_CHARS);
	for (size_t i = NODE_ID_CHARS; i < SANDBOX_ID_CHARS; i++)
		id[i] = id_alphabet[randombytes_uniform((uint32_t)strlen(id_alphabet))];

	scoped_lock(&table->lock);

	TAILQ_INSERT_TAIL(&table->all, sandbox, entry);
	table->count++;
	table->vcpus += size->vcpus;
	pool_note_load(table->pool, table->vcpus);
	return sandbox;
}

static void give_machine(struct sandbox *sandbox, struct machine *machine)
{
	scoped_lock(&sandbox->table->lock);

	sandbox->machine = machine;
	if (sandbox->cancelled || sandbox->table->all_cancelled)
		cancel(sandbox);
}

static void return_ticket(void *ticket)
{
	ticket_return(ticket);
}

struct sandbox *sandbox_new(struct sandboxes *table, const struct vm_size *size, int client_fd,
			    struct error *err)
{
	struct ticket *ticket = admission_enter(table->admission, size, client_fd, err);

	if (!ticket)
		return NULL;

	struct sandbox *sandbox = enlist(table, size);
	struct machine *machine = pool_take(table->pool, size, err);

	if (!machine) {
		sandbox_free(sandbox);
		ticket_return(ticket);
		return NULL;
	}
	machine_when_gone(machine, return_ticket, ticket);
	give_machine(sandbox, machine);
	return sandbox;
}

void sandbox_free(struct sandbox *sandbox)
{
	struct sandboxes *table = sandbox->table;

	pthread_mutex_lock(&table->lock);
	TAILQ_REMOVE(&table->all, sandbox, entry);
	table->count--;
	table->vcpus -= sandbox->info.size.vcpus;
	pool_note_load(table->pool, table->vcpus);
	pthread_mutex_unlock(&table->lock);

	if (sandbox->machine)
		machine_free(sandbox->machine);
	free(sandbox);
}

const char *sandbox_id(const struct sandbox *sandbox)
{
	return sandbox->info.id;
}

struct machine *sandbox_machine(const struct sandbox *sandbox)
{
	return sandbox->machine;
}

void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state)
{
	scoped_lock(&sandbox->table->lock);

	sandbox->info.state = state;
}

bool sandbox_is_cancelled(const struct sandbox *sandbox)
{
	return sandbox->cancelled;
}
