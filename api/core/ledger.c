#include "api/core/ledger.h"

#include <string.h>
#include <sys/queue.h>

#include "api/core/books.h"
#include "common/log.h"

#define TICK_MS 500
#define IDLE_READING_PERIOD SECONDS(4)
#define BOOKING_PERIOD SECONDS(10)
#define SWEEP_PERIOD MINUTES(1)

struct meter {
	LIST_ENTRY(meter) entry;
	struct ledger *ledger;
	const struct machine *machine;
	char id[SANDBOX_ID_CHARS + 1];
	uint32_t memory_mib;
	struct tenant *tenant;
	int64_t cpu_ms; /* the VMM's, at the last reading */
	int64_t read_at, busy_at;
	int64_t booked_cpu_ms, booked_at;
};

struct ledger {
	const struct records *records;
	struct sandboxes *sandboxes;
	int64_t keep_ms;
	pthread_t thread;
	int64_t month, booked_at, swept_at; /* the thread's */

	pthread_mutex_t write_lock; /* of whoever empties `unwritten`; taken before `lock` */
	atomic_bool write_failed;

	pthread_mutex_t lock;
	pthread_cond_t stop;
	bool stopping;
	LIST_HEAD(, meter) meters;
	json_t *unwritten; /* parameters of the query "book", oldest first */
};

static void read_meter(struct meter *meter)
{
	int64_t cpu_ms = machine_cpu_ms(meter->machine), now = now_ms();
	int64_t used_ms = MAX(cpu_ms - meter->cpu_ms, 0);

	if (100 * used_ms > IDLE_CPU_PERCENT * (now - meter->read_at))
		meter->busy_at = now;
	meter->tenant->cpu_ms_this_month += used_ms;
	meter->cpu_ms += used_ms;
	meter->read_at = now;
}

/* An idle VM is read seldom, unless its tenant could spend the rest of its budget meanwhile. */
static bool is_due(const struct meter *meter, int64_t now)
{
	const struct tenant *tenant = meter->tenant;
	int64_t threads = (int64_t)(tenant->at_once[QUOTA_VCPUS] + tenant->at_once[QUOTA_VMS]);
	int64_t left_ms = SECONDS(tenant->quota[QUOTA_CPU_BUDGET_S]) - tenant->cpu_ms_this_month;

	return now - meter->busy_at < IDLE_READING_PERIOD ||
	       now - meter->read_at >= IDLE_READING_PERIOD ||
	       left_ms <= threads * (IDLE_READING_PERIOD + TICK_MS);
}

static void add_to(json_t *booking, const char *key, int64_t amount)
{
	json_object_set_new(booking, key, json_integer(db_integer(booking, key) + amount));
}

static json_t *new_booking(struct ledger *ledger, const struct tenant *tenant)
{
	json_t *booking = json_pack("{ss}", "tenant", tenant->name);

	json_array_append_new(ledger->unwritten, booking);
	return booking;
}

static void book(struct meter *meter, json_t *booking)
{
	int64_t now = machine_lived_until(meter->machine);

	now = MAX(now, meter->booked_at);
	add_to(booking, "cpu_ms", meter->cpu_ms - meter->booked_cpu_ms);
	add_to(booking, "mib_ms", (now - meter->booked_at) * meter->memory_mib);
	meter->booked_cpu_ms = meter->cpu_ms;
	meter->booked_at = now;
}

/* Each booking costs a transaction, so a tenant gets one for all its VMs. */
static void book_all(struct ledger *ledger)
{
	scoped_json *by_tenant = json_object();
	struct meter *meter;

	LIST_FOREACH(meter, &ledger->meters, entry) {
		const char *name = meter->tenant->name;

		if (!json_object_get(by_tenant, name))
			json_object_set(by_tenant, name, new_booking(ledger, meter->tenant));
		book(meter, json_object_get(by_tenant, name));
	}
}

static json_t *oldest_unwritten(struct ledger *ledger, bool drop_one_first)
{
	scoped_lock(&ledger->lock);

	if (drop_one_first)
		json_array_remove(ledger->unwritten, 0);
	return json_deep_copy(json_array_get(ledger->unwritten, 0));
}

static void write_bookings(struct ledger *ledger)
{
	scoped_lock(&ledger->write_lock);
	struct error err;

	for (json_t *next = oldest_unwritten(ledger, false); next;
	     next = oldest_unwritten(ledger, true)) {
		unsigned commit = json_object_get(next, "output_bytes") ? DB_DURABLE : DB_QUICK;
		bool failed_before = ledger->write_failed;

		/* Dated as it is written, so that it never lands in a period that is over. */
		json_object_set_new(next, "now", json_integer(wall_ms()));
		ledger->write_failed =
			!db_change(ledger->records->db, "book", next, commit | DB_ESSENTIAL, &err);
		if (ledger->write_failed && !failed_before)
			log_line("usage and results wait in memory: %s", err.message);
		if (ledger->write_failed)
			return;
	}
}

struct meter *ledger_resume_meter(struct ledger *ledger, struct sandbox *sandbox)
{
	struct sandbox_info *info = sandbox_info(sandbox);
	struct meter *meter = NEW(struct meter);
	scoped_lock(&ledger->lock);

	*meter = (struct meter){ .ledger = ledger,
				 .machine = sandbox_machine(sandbox),
				 .memory_mib = info->size.memory_mib,
				 .tenant = info->tenant,
				 .read_at = now_ms(),
				 .busy_at = now_ms(),
				 .booked_at = now_ms() };
	memcpy(meter->id, info->id, sizeof(meter->id));
	meter->cpu_ms = meter->booked_cpu_ms = machine_cpu_ms(meter->machine) - info->build_cpu_ms;
	info->build_cpu_ms = 0;
	LIST_INSERT_HEAD(&ledger->meters, meter, entry);
	return meter;
}

struct meter *ledger_open_meter(struct ledger *ledger, const struct caller *caller,
				struct sandbox *sandbox, struct error *err)
{
	const struct sandbox_info *info = sandbox_info(sandbox);
	json_t *params = json_pack("{ss ss ss sI}", "run", info->id, "tenant", caller->tenant->name,
				   "actor", caller->actor, "now", wall_ms());

	if (!db_change(ledger->records->db, info->is_lasting ? "begin_sandbox" : "begin_run",
		       params, DB_QUICK, err))
		return NULL;
	return ledger_resume_meter(ledger, sandbox);
}

void meter_close(struct meter *meter, const struct run_result *result, int64_t output_bytes)
{
	struct ledger *ledger = meter->ledger;
	scoped_heap char *sealed =
		result ? record_seal_result(meter->tenant, meter->id, result) : NULL;

	pthread_mutex_lock(&ledger->lock);
	LIST_REMOVE(meter, entry);
	read_meter(meter);

	json_t *booking = new_booking(ledger, meter->tenant);

	book(meter, booking);
	json_object_update_new(booking,
			       json_pack("{ss ss* so*}", "run", meter->id, "sealed_result", sealed,
					 "output_bytes",
					 output_bytes < 0 ? NULL : json_integer(output_bytes)));
	pthread_mutex_unlock(&ledger->lock);
	free(meter);
	write_bookings(ledger);
}

static json_t *unwritten_end(struct ledger *ledger, const char *id)
{
	scoped_lock(&ledger->lock);
	json_t *booking;
	size_t i;

	json_array_foreach(ledger->unwritten, i, booking)
		if (json_object_get(booking, "sealed_result") &&
		    streq(json_get_text(booking, "run"), id))
			return json_deep_copy(booking);
	return NULL;
}

/* A booking is dropped only once it is written, so looking in this order cannot miss it. */
bool ledger_find(struct ledger *ledger, const struct tenant *tenant, const char *id,
		 struct run_record *record, struct error *err)
{
	scoped_json *end = unwritten_end(ledger, id);
	scoped_json *row = records_row(ledger->records, tenant, id, err);

	json_object_update(row, end);
	return row && record_from_row(record, tenant, row, err);
}

bool ledger_can_write(const struct ledger *ledger, struct error *err)
{
	return !ledger->write_failed ||
	       fail_as(err, ERROR_UNAVAILABLE,
		       "the database takes no writes; the daemon's log says why");
}

static bool load_month(struct ledger *ledger, struct error *err)
{
	int64_t month = books_month_start(wall_ms());

	if (month == ledger->month)
		return true;

	scoped_json *rows = books_usage(ledger->records->db, NULL, month, INT64_MAX, err);
	scoped_heap struct tenant **tenants = tenants_list(ledger->records->tenants);
	scoped_json *by_name = json_object();
	json_t *row;
	size_t i;

	if (!rows)
		return false;
	json_array_foreach(rows, i, row)
		json_object_set(by_name, json_get_text(row, "tenant"), row);
	for (struct tenant **tenant = tenants; *tenant; tenant++)
		(*tenant)->cpu_ms_this_month =
			db_integer(json_object_get(by_name, (*tenant)->name), "cpu_ms");
	ledger->month = month;
	return true;
}

static void sweep(struct ledger *ledger)
{
	int64_t now = wall_ms();
	struct error err;

	if (now_ms() - ledger->swept_at < MIN(ledger->keep_ms, SWEEP_PERIOD))
		return;
	ledger->swept_at = now_ms();
	db_restock(ledger->records->db);
	tenants_wipe_deleted(ledger->records->tenants);
	if (!load_month(ledger, &err) ||
	    !records_sweep(ledger->records, now - ledger->keep_ms, &err) ||
	    !db_change(ledger->records->db, "forget_old_books",
		       json_pack("{sI}", "before", now - BOOKS_KEPT), DB_QUICK, &err))
		log_line("cannot sweep out old records: %s", err.message);
}

/* Waits a tick, and reads the meters that are due. False when the ledger is stopping. */
static bool tick(struct ledger *ledger)
{
	scoped_lock(&ledger->lock);
	struct meter *meter;

	if (!ledger->stopping)
		cond_wait_until(&ledger->stop, &ledger->lock, now_ms() + TICK_MS);

	int64_t now = now_ms();
	bool books = now - ledger->booked_at >= BOOKING_PERIOD - TICK_MS;

	LIST_FOREACH(meter, &ledger->meters, entry) {
		if (books || is_due(meter, now))
			read_meter(meter);
		if (!tenant_has_cpu_left(meter->tenant))
			sandboxes_call_time(ledger->sandboxes, meter->tenant,
					    "this month's quota \"cpu_budget_s\" is spent");
	}
	if (books) {
		book_all(ledger);
		ledger->booked_at = now;
	}
	return !ledger->stopping;
}

static void *keep_books(void *arg)
{
	struct ledger *ledger = arg;

	while (tick(ledger)) {
		write_bookings(ledger);
		sweep(ledger);
	}
	write_bookings(ledger);
	return NULL;
}

struct ledger *ledger_start(const struct records *records, struct sandboxes *sandboxes,
			    int64_t keep_ms, struct error *err)
{
	scoped_heap struct ledger *ledger = NEW(struct ledger);

	*ledger = (struct ledger){
		.records = records,
		.sandboxes = sandboxes,
		.keep_ms = keep_ms,
		.swept_at = now_ms() - SWEEP_PERIOD,
		.write_lock = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.stop = PTHREAD_COND_INITIALIZER,
	};
	if (!records_recover(records, err) || !load_month(ledger, err))
		return NULL;
	db_restock(records->db); /* the disk may fill before the first sweep */
	ledger->unwritten = json_array();
	errno = pthread_create(&ledger->thread, NULL, keep_books, ledger);
	if (errno == 0)
		return take(ledger);
	fail_errno(err, "cannot start the ledger");
	json_decref(ledger->unwritten);
	return NULL;
}

void ledger_stop(struct ledger *ledger)
{
	pthread_mutex_lock(&ledger->lock);
	ledger->stopping = true;
	pthread_cond_signal(&ledger->stop);
	pthread_mutex_unlock(&ledger->lock);
	pthread_join(ledger->thread, NULL);
	if (json_array_size(ledger->unwritten) > 0)
		log_line("%zu bookings of usage and results could not be written, and are lost",
			 json_array_size(ledger->unwritten));
	json_decref(ledger->unwritten);
	free(ledger);
}
