-- The database itself, tenants, keys, runs and the books.

-- name: connect
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 8388608;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;

-- name: describe
SELECT application_id, user_version FROM pragma_application_id, pragma_user_version;

-- name: begin
BEGIN;

-- name: commit
COMMIT;

-- name: rollback
ROLLBACK;

-- name: sync_every_commit
PRAGMA synchronous = FULL;

-- name: sync_now_and_then
PRAGMA synchronous = NORMAL;

-- name: empty_log
PRAGMA wal_checkpoint(TRUNCATE);

-- name: node
INSERT INTO node SELECT :id WHERE NOT EXISTS (SELECT * FROM node);
SELECT id FROM node;

-- name: tenants
SELECT name, created_at, quotas, sealed_key FROM tenants ORDER BY name;

-- name: set_quotas
UPDATE tenants SET quotas = :quotas WHERE name = :name;

-- name: remove_tenant
-- Its runs become the oldest of all, and go with the next sweep.
UPDATE tenants SET sealed_key = NULL WHERE name = :name;
DELETE FROM keys WHERE tenant = :name;
UPDATE runs SET ended_at = 0 WHERE tenant = :name AND ended_at IS NOT NULL;

-- name: keys
SELECT id, role, tenant, label, created_at FROM keys ORDER BY created_at, id;

-- name: count_keys
SELECT count(*) AS count FROM keys;

-- name: key_by_hash
SELECT id, role, tenant FROM keys WHERE hash = :hash;

-- name: add_key
INSERT INTO keys VALUES (:id, :hash, :role, :tenant, :label, :created_at);

-- name: remove_key
DELETE FROM keys WHERE id = :id RETURNING tenant;

-- name: session_by_hash
SELECT id, role, tenant, is_ticket, expires_at FROM sessions LEFT JOIN keys ON id = key
WHERE sessions.hash = :hash AND expires_at > :now;

-- name: add_session
DELETE FROM sessions WHERE key IS :key AND hash NOT IN (
    SELECT hash FROM sessions WHERE key IS :key AND expires_at > :now
    ORDER BY expires_at DESC LIMIT :others
);
INSERT INTO sessions VALUES (:hash, :key, :is_ticket, :expires_at);

-- name: remove_session
DELETE FROM sessions WHERE hash = :hash RETURNING is_ticket;

-- name: begin_run
INSERT INTO runs (id, tenant) VALUES (:run, :tenant);
INSERT INTO usage VALUES (:tenant, :now, 1, 0, 0);
INSERT INTO audit VALUES (NULL, :now, :actor, :tenant, 'run.create', :run);

-- name: keep_run
UPDATE runs
SET output_bytes = 0, returns_files = :returns_files, idempotency_hash = :idempotency_hash,
    request_hash = :request_hash
WHERE id = :run;

-- name: book
INSERT INTO usage VALUES (:tenant, :now, 0, :cpu_ms, :mib_ms);
UPDATE runs SET ended_at = :now, sealed_result = :sealed_result, output_bytes = :output_bytes
WHERE id = :run AND :sealed_result IS NOT NULL;

-- name: run
SELECT id, ended_at, sealed_result, output_bytes, returns_files FROM runs
WHERE id = :run AND tenant = :tenant;

-- name: run_by_idempotency
SELECT id, request_hash FROM runs WHERE tenant = :tenant AND idempotency_hash = :idempotency_hash;

-- name: unfinished_runs
SELECT id, output_bytes FROM runs WHERE ended_at IS NULL;

-- name: interrupt_run
UPDATE runs SET ended_at = :now, output_bytes = :output_bytes WHERE id = :run;

-- name: kept_runs
SELECT id, tenant, output_bytes FROM runs WHERE output_bytes IS NOT NULL;

-- name: forget_run
DELETE FROM runs WHERE id = :run AND tenant = :tenant AND ended_at IS NOT NULL
RETURNING id, tenant, output_bytes;

-- name: forget_old_runs
DELETE FROM runs WHERE id IN (SELECT id FROM runs WHERE ended_at < :before LIMIT 1000)
RETURNING id, tenant, output_bytes;

-- name: usage
SELECT name AS tenant, last.runs - coalesce(first.runs, 0) AS runs,
    last.cpu_ms - coalesce(first.cpu_ms, 0) AS cpu_ms,
    last.mib_ms - coalesce(first.mib_ms, 0) AS mib_ms
FROM tenants
CROSS JOIN totals AS last ON last.tenant = name
    AND last.at = (SELECT max(at) FROM totals WHERE tenant = name AND at < :to)
LEFT JOIN totals AS first ON first.tenant = name
    AND first.at = (SELECT max(at) FROM totals WHERE tenant = name AND at < :from)
WHERE name BETWEEN coalesce(:tenant, '') AND coalesce(:tenant, '~') AND last.at >= :from
ORDER BY name;

-- name: audit
INSERT INTO audit VALUES (NULL, :now, :actor, :tenant, :action, :target);
INSERT INTO audit_details SELECT last_insert_rowid(), :sealed_detail WHERE :sealed_detail NOTNULL;

-- name: audit_unless_repeated
INSERT INTO audit SELECT NULL, :now, :actor, :tenant, :action, :target WHERE NOT EXISTS (
    SELECT * FROM (SELECT * FROM audit WHERE tenant IS :tenant ORDER BY seq DESC LIMIT 100)
    WHERE actor = :actor AND action = :action AND target = :target AND at > :now - 60000
);

-- name: all_events
SELECT * FROM audit LEFT JOIN audit_details USING (seq) WHERE seq > :after ORDER BY seq LIMIT :limit;

-- name: events_of_tenant
SELECT * FROM audit LEFT JOIN audit_details USING (seq)
WHERE tenant = :tenant AND seq > :after ORDER BY seq LIMIT :limit;

-- name: forget_old_books
-- A tenant's last old total stays, since later periods are counted from it.
DELETE FROM totals WHERE (tenant, at) IN (
    SELECT tenant, at FROM tenants CROSS JOIN totals ON tenant = name
    WHERE at < (SELECT max(at) FROM totals WHERE tenant = name AND at < :before)
);
DELETE FROM audit WHERE seq < coalesce(
    (SELECT seq FROM audit WHERE at >= :before ORDER BY seq LIMIT 1), 1 << 62
);
