-- What each receiver of notifications has been told, or is about to be.
CREATE TABLE receivers (
    name   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- Those that are not delivered yet.
CREATE TABLE notices (
    receiver TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    notice   TEXT NOT NULL,
    PRIMARY KEY (receiver, sequence)
);
