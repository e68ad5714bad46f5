package trace

import (
	"slices"
	"strconv"
)

// A shapeJoin finds the input shapes of the operators that launched each kernel.
// The two events share an External id, but can be a whole file apart, in either
// order. So each is noted in eight bytes, and they are joined at the end.
//
// A trace with more operators than there is room for is read once more, for
// only those that launched something. Past the room for launches, only a
// kernel's first few are noted. Times and calls never depend on any of this.
type shapeJoin struct {
	room       int
	operators  []link // to shapes
	launches   []link // to rows, in the order of the file
	overflowed bool
	narrowed   bool
	launched   []link // the launches in order of id, once narrowed

	shapes     []string
	index      map[string]int // into shapes
	shapeBytes int
	scratch    []byte
}

const (
	// joinRoom is in operators. Launches have half as much.
	joinRoom = 2 << 20
	// Each row may note this many launches, however full the join is.
	firstLaunches = 4

	maxShapes     = 1 << 17
	maxShapeBytes = 8 << 20
	// An operator on a list of tensors can have thousands of inputs.
	maxShapeLength = 256
)

// A link is an External id, and below it the index of a shape or a row.
type link uint64

const indexBits = 20

func (l link) id() link   { return l >> indexBits << indexBits }
func (l link) index() int { return int(l - l.id()) }

// linkOf is false for an event with no id. The profiler writes 0 for none.
func linkOf(e *event) (link, bool) {
	if e.id == nil {
		return 0, false
	}
	id, err := strconv.ParseUint(string(e.id), 10, 64-indexBits)
	return link(id << indexBits), err == nil && id != 0
}

// lookUp returns the index that goes with the id in sorted links.
func lookUp(links []link, id link) (int, bool) {
	if i, _ := slices.BinarySearch(links, id); i < len(links) && links[i].id() == id {
		return links[i].index(), true
	}
	return 0, false
}

func (j *shapeJoin) reset() {
	*j = shapeJoin{room: j.room, operators: j.operators[:0], launches: j.launches[:0], index: map[string]int{}}
}

// narrow starts the operators again.
func (j *shapeJoin) narrow() {
	launches := j.launches
	j.reset()
	j.launches, j.launched, j.narrowed = launches, slices.Clone(launches), true
	slices.Sort(j.launched)
}

func (j *shapeJoin) addLaunch(e *event, r *row) {
	if id, ok := linkOf(e); ok && (len(j.launches) < j.room/2 || r.calls <= firstLaunches) {
		j.launches = add(j.launches, id+link(r.index))
	}
}

func (j *shapeJoin) addOperator(e *event) {
	id, ok := linkOf(e)
	if !ok || e.dims == nil || j.overflowed && !j.narrowed {
		return
	}
	if _, launched := lookUp(j.launched, id); j.narrowed && !launched {
		return
	}
	if j.scratch = appendShape(j.scratch[:0], e.dims); len(j.scratch) == 0 {
		return
	}
	i, known := j.index[string(j.scratch)]
	if len(j.operators) >= j.room || !known && (len(j.shapes) >= maxShapes || j.shapeBytes >= maxShapeBytes) {
		j.overflowed = true
		return
	}
	if !known {
		i = len(j.shapes)
		j.shapes = append(j.shapes, string(j.scratch))
		j.index[j.shapes[i]] = i
		j.shapeBytes += len(j.scratch)
	}
	j.operators = add(j.operators, id+link(i))
}

// add doubles a full slice. The smaller steps of append leave four times as
// much behind for the collector.
func add(links []link, l link) []link {
	if len(links) == cap(links) {
		links = append(make([]link, 0, max(1024, 2*len(links))), links...)
	}
	return append(links, l)
}

func (j *shapeJoin) join(t *table) {
	slices.Sort(j.operators)
	for _, l := range j.launches {
		if r := t.rows[l.index()]; len(r.shapes) < shapesShown {
			if i, ok := lookUp(j.operators, l.id()); ok {
				r.addShape(j.shapes[i])
			}
		}
	}
}

// appendShape writes [[8, 64], [], [64]] as [8,64]x[64]: scalars are left out.
func appendShape(out, dims []byte) []byte {
	c := cursor{text: dims}
	c.need('[')
	for first := true; c.more(first, ']'); first = false {
		start := len(out)
		input := c.value(0)
		if len(input) == 0 || input[0] != '[' {
			continue
		}
		if start > 0 {
			out = append(out, 'x')
		}
		empty := true
		for _, b := range input {
			if digit := '0' <= b && b <= '9'; digit || b == '[' || b == ']' || b == ',' || b == '-' {
				out = append(out, b)
				empty = empty && !digit
			}
		}
		if empty {
			out = out[:start]
		} else if len(out) > maxShapeLength {
			return append(out[:maxShapeLength], "…"...)
		}
	}
	return out
}
