CREATE SCHEMA tidemark AUTHORIZATION dbo;

CREATE TABLE tidemark.meta (
  format int NOT NULL PRIMARY KEY,
  source nvarchar(64) NOT NULL,
  pruned bigint NOT NULL
);

CREATE TABLE tidemark.cuts (
  version bigint NOT NULL PRIMARY KEY,
  token   nvarchar(64) NOT NULL,
  mark    nvarchar(128) NOT NULL,
  cut_at  bigint NOT NULL
);

CREATE INDEX cuts_at ON tidemark.cuts (cut_at);

CREATE TABLE tidemark.tables (
  id         int NOT NULL PRIMARY KEY,
  definition nvarchar(max) NOT NULL,
  state      nvarchar(max) NOT NULL,
  changed    bigint NOT NULL,
  pruned     bigint NOT NULL
);

CREATE TABLE tidemark.readers (
  id       nvarchar(64) NOT NULL PRIMARY KEY,
  owner    nvarchar(max) NOT NULL,
  name     nvarchar(max) NOT NULL,
  entity   nvarchar(max) NOT NULL,
  company  nvarchar(max) NOT NULL,
  version  bigint NOT NULL,
  noted_at bigint NOT NULL
);

CREATE TABLE tidemark.logs (
  id        int NOT NULL PRIMARY KEY,
  is_native bit NOT NULL,
  -- The table whose Change Tracking tidemark switched on, and so may switch off.
  enabled   int NULL,
  -- The state of the table for which row_count, or the link index, was built.
  basis     nvarchar(64) NULL,
  row_count bigint NULL
);

CREATE SEQUENCE tidemark.seq AS bigint START WITH 1 CACHE 1000
