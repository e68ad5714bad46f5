-- The repositories whose code has run on machines that they all share. A row is
-- never removed, since source stays in those machines' caches.
CREATE TABLE tenants (
  repo    INTEGER PRIMARY KEY,
  name    TEXT NOT NULL,
  private INTEGER -- as of its last run; null until GitHub has been asked
);

INSERT INTO tenants (repo, name)
SELECT repo, repo_name FROM runs WHERE seq IN (SELECT max(seq) FROM runs WHERE state IN ('running', 'finished') GROUP BY repo);
