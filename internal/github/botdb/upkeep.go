package botdb

import (
	"database/sql"
	"time"
)

// keepDeliveries outlasts the 7 days in which GitHub Enterprise Server can
// deliver one again.
const keepDeliveries = 8 * 24 * time.Hour

// Prune forgets the runs that ended more than keep before the time at, with
// their reports, and deliveries too old to come again. A run stays until GitHub
// has been told of it.
func (s *Store) Prune(at time.Time, keep time.Duration) error {
	for query, age := range map[string]time.Duration{
		// Small steps keep a delivery from waiting behind a large one.
		"DELETE FROM runs WHERE seq IN (SELECT seq FROM runs WHERE ended < ? AND id NOT IN (SELECT run FROM tasks) LIMIT 50)": keep,
		"DELETE FROM deliveries WHERE seq IN (SELECT seq FROM deliveries ORDER BY seq LIMIT 200) AND received < ?":            keepDeliveries,
	} {
		for n := int64(1); n > 0; {
			err := s.write(func(tx *sql.Tx) error {
				result, err := tx.Exec(query, at.Add(-age).UnixMilli())
				if err == nil {
					n, _ = result.RowsAffected()
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Load says how much work there is.
type Load struct{ Tasks, Queued, Running int }

// Load counts the work.
func (s *Store) Load() (l Load, err error) {
	err = s.reader.QueryRow(`SELECT (SELECT count(*) FROM tasks),
		(SELECT count(*) FROM runs WHERE state = 'queued'), (SELECT count(*) FROM runs WHERE state = 'running')`).Scan(&l.Tasks, &l.Queued, &l.Running)
	return l, err
}

// CaughtUp returns the time up to which no delivery is missing, or zero.
func (s *Store) CaughtUp() (t time.Time, err error) {
	err = s.reader.QueryRow("SELECT max(at) FROM marks WHERE name = 'caught up'").Scan(millis{&t})
	return t, err
}

// SetCaughtUp sets what [Store.CaughtUp] returns.
func (s *Store) SetCaughtUp(t time.Time) error {
	return s.exec("REPLACE INTO marks VALUES ('caught up', ?)", t.UnixMilli())
}
