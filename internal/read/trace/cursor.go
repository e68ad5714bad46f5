package trace

import (
	"bytes"
	"strconv"
)

// A cursor walks over JSON in memory, without allocating. It is written by hand
// because the profiler's output is not always JSON: an argument may be a bare
// word or have no value, and a name may have stray backslashes, control
// characters or broken UTF-8.
//
// After a fault, bad is set and every method returns at once. A fault at the
// end of the text may only mean that more must be read.
type cursor struct {
	text    []byte
	pos     int
	bad     bool
	tooDeep bool // the fault is nesting past maxDepth
}

// maxDepth is of arrays and objects within one event.
const maxDepth = 64

// peek returns the next byte that is not white space, or 0 after a fault.
func (c *cursor) peek() byte {
	if c.bad {
		return 0
	}
	for i := c.pos; i < len(c.text); i++ {
		if b := c.text[i]; b > ' ' || b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			c.pos = i
			return b
		}
	}
	c.pos, c.bad = len(c.text), true
	return 0
}

// take steps over b if that comes next.
func (c *cursor) take(b byte) bool {
	if c.peek() != b {
		return false
	}
	c.pos++
	return true
}

func (c *cursor) need(b byte) {
	if !c.take(b) {
		c.bad = true
	}
}

// more steps to the next member of an array or object, or else past its end.
// A comma before the end is allowed, as Chrome allows it.
func (c *cursor) more(first bool, end byte) bool {
	if c.take(end) {
		return false
	}
	if !first {
		c.need(',')
	}
	return !c.take(end) && !c.bad
}

// quoted returns what is between a string's quote marks, with its escapes.
func (c *cursor) quoted() []byte {
	if c.need('"'); c.bad {
		return nil
	}
	for start := c.pos; ; {
		n := bytes.IndexByte(c.text[c.pos:], '"')
		if n < 0 {
			c.pos, c.bad = len(c.text), true
			return nil
		}
		end := c.pos + n
		c.pos = end + 1
		slashes := 0
		for c.text[end-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return c.text[start:end]
		}
	}
}

func (c *cursor) key() []byte {
	key := c.quoted()
	c.need(':')
	return key
}

var inWord = func() (set [256]bool) {
	for _, b := range []byte("0123456789+-._/abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		set[b] = true
	}
	return set
}()

// value steps over any value and returns its text.
func (c *cursor) value(depth int) []byte {
	b := c.peek()
	start := c.pos
	switch {
	case b == '"':
		c.quoted()
	case (b == '[' || b == '{') && depth >= maxDepth:
		c.bad, c.tooDeep = true, true
	case b == '[' || b == '{':
		c.pos++
		for first := true; c.more(first, b+2); first = false { // b+2 closes b
			if b == '{' {
				c.key()
			}
			c.value(depth + 1)
		}
	case inWord[b]:
		i := start
		for i < len(c.text) && inWord[c.text[i]] {
			i++
		}
		c.pos, c.bad = i, i == len(c.text)
	default:
		c.bad = true
	}
	return c.text[start:c.pos]
}

// inner returns a string value without its quote marks, and any other as it is.
func inner(value []byte) []byte {
	if len(value) >= 2 && value[0] == '"' {
		return value[1 : len(value)-1]
	}
	return value
}

// maxTime, in microseconds, is 30,000 years. No sum of such times overflows.
const maxTime = 1e18

// micros reads a time, which some writers quote.
func micros(value []byte) (float64, bool) {
	if value == nil {
		return 0, false
	}
	t, err := strconv.ParseFloat(string(inner(value)), 64)
	return t, err == nil && -maxTime < t && t < maxTime
}
