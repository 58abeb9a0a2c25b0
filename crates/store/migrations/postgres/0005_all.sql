-- The tables of SQLite's migrations 1 to 5, which say what they hold. From here on, a number means
-- the same schema in both.

CREATE TABLE hosts (
    node   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- Room in each page lets a cursor move without touching the index.
CREATE TABLE cursors (
    node      TEXT PRIMARY KEY,
    boot_id   TEXT NOT NULL,
    sequence  BIGINT NOT NULL,
    last_seen BIGINT NOT NULL
) WITH (fillfactor = 50);

CREATE TABLE reports (
    position    BIGINT PRIMARY KEY,
    node        TEXT NOT NULL,
    boot_id     TEXT NOT NULL,
    sequence    BIGINT NOT NULL,
    measured_at BIGINT NOT NULL,
    report      BYTEA NOT NULL,
    UNIQUE (node, boot_id, sequence)
) WITH (autovacuum_vacuum_scale_factor = 0.05);
-- They are packed already.
ALTER TABLE reports ALTER report SET STORAGE EXTERNAL;
CREATE INDEX reports_by_time ON reports (measured_at);

CREATE TABLE findings (
    id             BIGINT PRIMARY KEY,
    resolved_at    BIGINT,
    silenced_until BIGINT,
    entry          TEXT NOT NULL
);
CREATE INDEX findings_by_resolution ON findings (resolved_at);

CREATE TABLE events (
    id    BIGINT PRIMARY KEY,
    at    BIGINT NOT NULL,
    node  TEXT,
    event TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (at, id);
CREATE INDEX events_by_node ON events (node, at);

CREATE TABLE singletons (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE bandwidth_log (
    id        BIGINT PRIMARY KEY,
    latest_at BIGINT NOT NULL,
    entry     TEXT NOT NULL
);
CREATE INDEX bandwidth_log_by_time ON bandwidth_log (latest_at);

CREATE TABLE run_totals (
    family  TEXT NOT NULL,
    outcome TEXT NOT NULL,
    runs    BIGINT NOT NULL,
    PRIMARY KEY (family, outcome)
);

CREATE TABLE subnets (
    id     BIGINT PRIMARY KEY,
    record TEXT
);

CREATE TABLE latency (
    node    TEXT NOT NULL,
    step_s  BIGINT NOT NULL,
    start_s BIGINT NOT NULL,
    figures BYTEA NOT NULL,
    PRIMARY KEY (node, step_s, start_s)
);

CREATE TABLE receivers (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE notices (
    receiver TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    notice   TEXT NOT NULL,
    PRIMARY KEY (receiver, sequence)
);

-- One row, which counts only while the session `pid` holds the lock. Replicas of different
-- releases read it during an upgrade, so its columns must stay.
CREATE TABLE leader (
    pid  BIGINT NOT NULL,
    card TEXT NOT NULL
);
