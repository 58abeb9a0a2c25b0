-- The bandwidth matrix is rebuilt from this log, in order. A row is all the runs of one request or
-- round, or the replacement of one host: a row for each sample would cost ten times as much to write.
CREATE TABLE bandwidth_log (
    id        INTEGER PRIMARY KEY,
    latest_at BIGINT NOT NULL,
    entry     TEXT NOT NULL
);
CREATE INDEX bandwidth_log_by_time ON bandwidth_log (latest_at);

-- Counts the runs that have left the log too.
CREATE TABLE run_totals (
    family  TEXT NOT NULL,
    outcome TEXT NOT NULL,
    runs    BIGINT NOT NULL,
    PRIMARY KEY (family, outcome)
);
