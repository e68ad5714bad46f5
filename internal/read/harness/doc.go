// Package harness reads what benchmark programs print or write, and turns it
// into [Measurement] values whose names match between two revisions.
//
// A caller checks its [Options] once with [Options.Validate], and hands the
// output of each run to [ReadStreams] or [ReadFiles]. Running the program, giving
// it a fresh output path and comparing the sides are left to the caller.
//
// Each format has one file, which only says what the output holds. The rules
// that all formats share (units, directions, repetitions, invalid values and
// the choice of the metrics that gate) are in the collector.
//
// A table has no format to say what its columns mean, so it goes through three
// steps: the layout files find it among other lines, the plan files give each
// column a job, and table_rows.go records its rows. What the words in a column's
// name mean is in vocabulary.go, header.go and check.go.
package harness
