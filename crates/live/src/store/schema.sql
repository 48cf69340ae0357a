-- Version 1 of the store. It is never edited: a later version is another script that alters it.
-- Times are seconds, memory and I/O are MiB, and `origin` counts from 1970.

CREATE TABLE store (
    token TEXT NOT NULL -- in the names of this store's Slurm jobs
) STRICT;
INSERT INTO store VALUES (lower(hex(randomblob(5))));

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL, -- the task file
    origin REAL NOT NULL -- zero on the run's clock, which stands still between a stop and a resume
) STRICT;

-- The tasks as they were when the run was last started or resumed.
CREATE TABLE tasks (
    run INTEGER NOT NULL REFERENCES runs,
    position INTEGER NOT NULL,
    definition TEXT NOT NULL, -- JSON, with the names of the task table's columns
    PRIMARY KEY (run, position)
) STRICT, WITHOUT ROWID;

-- The journal and the history. A row is written before its attempt starts, and is never removed.
CREATE TABLE attempts (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    task TEXT NOT NULL,
    kind TEXT NOT NULL,
    command TEXT NOT NULL,
    fingerprint TEXT NOT NULL, -- of the command and the parents' ids
    engine TEXT NOT NULL,
    machines TEXT NOT NULL, -- JSON: [[name, cores], ...]
    speed REAL NOT NULL,
    time_shared INTEGER NOT NULL,
    cores REAL NOT NULL, -- what the task asked for
    memory REAL NOT NULL,
    estimate REAL,
    held_cores REAL NOT NULL, -- what it was given
    held_memory REAL NOT NULL,
    start REAL NOT NULL,
    state TEXT NOT NULL, -- open, finished, failed, outgrown, lost, interrupted or withdrawn
    finish REAL,
    reason TEXT,
    handle TEXT, -- the Slurm job
    work REAL, -- the run time alone, at speed 1
    cpu REAL,
    peak_memory REAL,
    io REAL,
    overhead REAL -- how much longer than its run time it held its place
) STRICT;
