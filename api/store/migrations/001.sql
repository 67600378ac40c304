-- Times are milliseconds since 1970. What is `sealed` is base64, by api/store/cipher.h.

CREATE TABLE node (
    id TEXT NOT NULL
) STRICT;

-- A deleted tenant keeps its row, so that its name stays with its bills, and loses its key.
CREATE TABLE tenants (
    name TEXT PRIMARY KEY,
    created_at INTEGER NOT NULL,
    quotas TEXT NOT NULL, -- JSON
    sealed_key TEXT -- under the master key
) STRICT;

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    role TEXT NOT NULL,
    tenant TEXT REFERENCES tenants,
    label TEXT NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    tenant TEXT NOT NULL REFERENCES tenants,
    ended_at INTEGER,
    sealed_result TEXT, -- NULL after an end that the daemon did not live to see

    -- Of a kept run alone.
    output_bytes INTEGER,
    returns_files INTEGER,
    idempotency_hash TEXT,
    request_hash TEXT
) STRICT;

CREATE INDEX runs_by_end ON runs (ended_at);
CREATE UNIQUE INDEX runs_by_idempotency ON runs (tenant, idempotency_hash)
    WHERE idempotency_hash IS NOT NULL;

-- A tenant's totals up to and including each moment, so that any period takes two lookups.
CREATE TABLE totals (
    tenant TEXT NOT NULL,
    at INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    cpu_ms INTEGER NOT NULL,
    mib_ms INTEGER NOT NULL,
    PRIMARY KEY (tenant, at)
) STRICT, WITHOUT ROWID;

-- What is inserted here is added to the totals. If the clock has gone back, it joins the latest.
CREATE VIEW usage AS SELECT * FROM totals;
CREATE TRIGGER add_usage INSTEAD OF INSERT ON usage BEGIN
    INSERT OR REPLACE INTO totals
    SELECT NEW.tenant, max(NEW.at, coalesce(max(at), 0)), NEW.runs + coalesce(sum(runs), 0),
        NEW.cpu_ms + coalesce(sum(cpu_ms), 0), NEW.mib_ms + coalesce(sum(mib_ms), 0)
    FROM (SELECT * FROM totals WHERE tenant = NEW.tenant ORDER BY at DESC LIMIT 1);
END;

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    tenant TEXT,
    action TEXT NOT NULL,
    target TEXT NOT NULL
) STRICT;

CREATE INDEX audit_by_tenant ON audit (tenant, seq);
