CREATE TABLE IF NOT EXISTS _tidemark_cuts (
  version bigint PRIMARY KEY,
  token   varchar(64) NOT NULL,
  mark    varchar(64) NOT NULL,
  cut_at  bigint NOT NULL,
  KEY (cut_at)
) ENGINE = InnoDB COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS _tidemark_tables (
  id         int PRIMARY KEY,
  definition longtext NOT NULL,
  state      longtext NOT NULL,
  changed    bigint NOT NULL,
  pruned     bigint NOT NULL
) ENGINE = InnoDB COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS _tidemark_readers (
  id       varchar(64) PRIMARY KEY,
  owner    text NOT NULL,
  name     text NOT NULL,
  entity   text NOT NULL,
  company  text NOT NULL,
  version  bigint NOT NULL,
  noted_at bigint NOT NULL
) ENGINE = InnoDB COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS _tidemark_meta (
  format int PRIMARY KEY,
  source varchar(64) NOT NULL,
  pruned bigint NOT NULL
) ENGINE = InnoDB COLLATE utf8mb4_bin
