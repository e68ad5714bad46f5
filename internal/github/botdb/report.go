package botdb

import (
	"bytes"
	"compress/gzip"
	"errors"

	"github.com/org/magpie-action/report"
)

// pack returns nil for no report.
func pack(rep *report.Report) ([]byte, error) {
	if rep == nil {
		return nil, nil
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(rep.WriteJSON(w), w.Close())
	return packed.Bytes(), err
}

// Report returns a finished run's report.
func (s *Store) Report(id string) (*report.Report, error) {
	var packed []byte
	if err := s.reader.QueryRow("SELECT json_gzip FROM reports WHERE run = ?", id).Scan(&packed); err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return report.Read(r)
}

// Revise replaces a finished run's report.
func (s *Store) Revise(id string, rep *report.Report) error {
	packed, err := pack(rep)
	if err != nil {
		return err
	}
	return s.exec("UPDATE reports SET json_gzip = ? WHERE run = ?", packed, id)
}
