package report

// A Mismatch says how head's output differs from base's.
type Mismatch struct{}
