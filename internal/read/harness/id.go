package harness

// An ID identifies a row of a benchmark's output, whatever other rows the output
// has. The name that users see is made from it, and may be shorter.
type ID struct {
	// Key is the same in every run of one program, filtered or not.
	Key string
	// Native is the harness's own name for the row, as its filter takes it. It is
	// empty for a harness that has no filter.
	Native string
}
