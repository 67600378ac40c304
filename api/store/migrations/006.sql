-- Secrets that stand in for a key, or for the daemon's owner, until a set time.

CREATE TABLE sessions (
    hash TEXT PRIMARY KEY,
    key TEXT REFERENCES keys ON DELETE CASCADE,
    is_ticket INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT;

CREATE INDEX sessions_by_key ON sessions (key);
