CREATE TABLE _tidemark_meta (
  format INTEGER NOT NULL,
  source TEXT NOT NULL,
  pruned INTEGER NOT NULL
);

CREATE TABLE _tidemark_cuts (
  version INTEGER PRIMARY KEY,
  token   TEXT NOT NULL,
  mark    TEXT NOT NULL,
  cut_at  INTEGER NOT NULL
);

CREATE INDEX _tidemark_cuts_at ON _tidemark_cuts (cut_at);

CREATE TABLE _tidemark_tables (
  id         INTEGER PRIMARY KEY,
  definition TEXT NOT NULL,
  state      TEXT NOT NULL,
  changed    INTEGER NOT NULL,
  pruned     INTEGER NOT NULL
);

CREATE TABLE _tidemark_readers (
  id       TEXT PRIMARY KEY,
  owner    TEXT NOT NULL,
  name     TEXT NOT NULL,
  entity   TEXT NOT NULL,
  company  TEXT NOT NULL,
  version  INTEGER NOT NULL,
  noted_at INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE _tidemark_context (actor TEXT, context TEXT);

CREATE TABLE _tidemark_clock (seq INTEGER NOT NULL);

INSERT INTO _tidemark_clock VALUES (0)
