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

CREATE TABLE usage (
    at INTEGER NOT NULL,
    tenant TEXT NOT NULL,
    run TEXT NOT NULL,
    runs INTEGER NOT NULL,
    cpu_ms INTEGER NOT NULL,
    mib_ms INTEGER NOT NULL
) STRICT;

CREATE INDEX usage_by_time ON usage (at);
CREATE INDEX usage_by_tenant ON usage (tenant, at);

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    at INTEGER NOT NULL,
    actor TEXT NOT NULL,
    tenant TEXT,
    action TEXT NOT NULL,
    target TEXT NOT NULL
) STRICT;

CREATE INDEX audit_by_tenant ON audit (tenant, seq);
