// Package harness reads what benchmark programs print or write, and turns it
// into [Measurement] values whose names match between two revisions.
//
// A caller checks its [Options] once with [Options.Validate], and hands the
// output of each run to [Read] or [ReadFiles]. Running the program, giving it a
// fresh output path and comparing the sides are left to the caller.
//
// Each format has one file, which only says what the output holds. The rules
// that all formats share (units, directions, repetitions, invalid values and
// the choice of the metrics that gate) are in the collector.
package harness
