package outputs

import (
	"slices"
	"strings"
)

// This file knows how the Python runner lays out its output: for each of three
// calls of the kernel, the tensors that it returned and the inputs that it changed.

// keptCalls is how many calls of one run have their tensors in the file.
const keptCalls = 3

const noResult = "the call returns no tensor or number, and changes no input"

// callsRepeat reports whether the first call of a run gave what the last did,
// from the digests of its tensors in the file's order.
func callsRepeat(digests []uint32) bool {
	n := len(digests) / keptCalls
	return n > 0 && slices.Equal(digests[:n], digests[len(digests)-n:])
}

// isInput reports whether a tensor is an argument that the call changed.
func isInput(name string) bool { return strings.HasPrefix(name, "input") }

// callHint suggests a cause, given all the tensors that differ, or returns "".
func callHint(wrong []*finding) string {
	switch {
	case !slices.ContainsFunc(wrong, func(f *finding) bool { return !isInput(f.key.name) }):
		return "; the sides change their inputs differently"
	case !slices.ContainsFunc(wrong, func(f *finding) bool { return strings.HasSuffix(f.key.name, " of the first call") }):
		return "; its first call was right, so it may be replaying an earlier answer"
	}
	return ""
}
