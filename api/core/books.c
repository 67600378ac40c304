#include "api/core/books.h"

#include <time.h>

#include "common/log.h"

void books_audit(struct db *db, const struct caller *caller, const char *tenant, const char *action,
		 const char *target)
{
	json_t *event = json_pack("{sI ss ss? ss so}", "now", wall_ms(), "actor", caller->actor,
				  "tenant", tenant, "action", action, "target", json_text(target));
	struct error err;

	if (!db_change(db, streq(action, AUDIT_DENIED) ? "audit_unless_repeated" : "audit", event,
		       DB_QUICK, &err))
		log_line("not in the audit log: %s %s by %s: %s", action, target, caller->actor,
			 err.message);
}

json_t *books_events(struct db *db, const char *tenant, int64_t after, int64_t limit,
		     struct error *err)
{
	return db_query(db, tenant ? "events_of_tenant" : "all_events",
			json_pack("{so? sI sI}", "tenant", tenant ? json_text(tenant) : NULL,
				  "after", after, "limit", limit),
			DB_QUICK, err);
}

json_t *books_usage(struct db *db, const char *tenant, int64_t from, int64_t to, struct error *err)
{
	return db_query(db, "usage",
			json_pack("{so? sI sI}", "tenant", tenant ? json_text(tenant) : NULL,
				  "from", from, "to", to),
			DB_QUICK, err);
}

int64_t books_month_start(int64_t ms)
{
	time_t seconds = ms / 1000;
	struct tm now;

	gmtime_r(&seconds, &now);
	return SECONDS(
		timegm(&(struct tm){ .tm_year = now.tm_year, .tm_mon = now.tm_mon, .tm_mday = 1 }));
}
