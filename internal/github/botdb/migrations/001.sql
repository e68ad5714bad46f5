-- Times are Unix milliseconds. A released migration never changes: add the next.

CREATE TABLE deliveries (
  seq      INTEGER PRIMARY KEY,
  guid     TEXT NOT NULL UNIQUE,
  key      TEXT NOT NULL UNIQUE,
  received INTEGER NOT NULL
);

CREATE TABLE tasks (
  seq     INTEGER PRIMARY KEY AUTOINCREMENT,
  lane    TEXT NOT NULL,
  run     TEXT NOT NULL,
  cause   TEXT NOT NULL,
  event   BLOB,
  created INTEGER NOT NULL,
  tries   INTEGER NOT NULL DEFAULT 0,
  due     INTEGER -- null while an older task is in the lane
);
CREATE INDEX tasks_lane ON tasks (lane, seq);
CREATE INDEX tasks_due ON tasks (due) WHERE due IS NOT NULL;

CREATE TABLE runs (
  seq          INTEGER PRIMARY KEY,
  id           TEXT NOT NULL UNIQUE,
  cause        TEXT NOT NULL UNIQUE,
  installation INTEGER NOT NULL,
  repo         INTEGER NOT NULL,
  repo_name    TEXT NOT NULL,
  lane         TEXT NOT NULL,
  sha          TEXT NOT NULL,
  custom       INTEGER NOT NULL,
  approved     INTEGER NOT NULL,
  plan         BLOB NOT NULL,
  state        TEXT NOT NULL,
  note         TEXT NOT NULL DEFAULT '',
  crashes      INTEGER NOT NULL DEFAULT 0,
  created      INTEGER NOT NULL,
  due          INTEGER NOT NULL DEFAULT 0,
  ended        INTEGER
);
CREATE INDEX runs_lane ON runs (lane, seq);
CREATE INDEX runs_commit ON runs (repo, sha);
CREATE INDEX runs_state ON runs (state, repo);
CREATE INDEX runs_ended ON runs (ended) WHERE ended IS NOT NULL;

CREATE TABLE reports (
  run       TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
  json_gzip BLOB NOT NULL
);

-- The higher a repository's turn, the more recently it started a run.
CREATE TABLE turns (repo INTEGER PRIMARY KEY, turn INTEGER NOT NULL);

CREATE TABLE marks (name TEXT PRIMARY KEY, at INTEGER NOT NULL);
