package config

import (
	"slices"
	"strings"
)

// A Binding gives one variable of a matrix its value.
type Binding struct{ Name, Value string }

// A Cell is one combination of a matrix's values, in the order of its axes.
type Cell []Binding

// Name writes the cell as it appears in a case's name.
func (c Cell) Name() string {
	parts := make([]string, len(c))
	for i, b := range c {
		parts[i] = b.Name + "=" + b.Value
	}
	return strings.Join(parts, ",")
}

// Key identifies the cell whatever the order of the axes.
func (c Cell) Key() string {
	return Cell(slices.SortedFunc(slices.Values(c), func(a, b Binding) int { return strings.Compare(a.Name, b.Name) })).Name()
}

// Cells returns every combination of the axes' values, with the first axis
// varying slowest. An empty matrix has one empty cell.
func (m Matrix) Cells() []Cell {
	cells := []Cell{nil}
	for _, axis := range m {
		var next []Cell
		for _, cell := range cells {
			for _, v := range axis.Values {
				next = append(next, append(slices.Clip(cell), Binding{axis.Name, v}))
			}
		}
		cells = next
	}
	return cells
}

// size returns the number of cells, or maxCells+1 for any number above that.
func (m Matrix) size() int {
	n := 1
	for _, axis := range m {
		n = min(n*len(axis.Values), maxCells+1)
	}
	return n
}

func readMatrix(v value) Matrix {
	const maxAxes = 32
	var m Matrix
	for _, e := range v.entries() {
		if (e.key == "include" || e.key == "exclude") && slices.ContainsFunc(e.items(), value.isMap) {
			e.errorf("a matrix has no %s, unlike a workflow's: list the other combinations as a second kernel", e.key)
			continue
		}
		m = append(m, Axis{Name: e.asKey("a name in matrix").variable(), Values: readAxis(e)})
	}
	if len(m) > maxAxes {
		v.errorf("matrix has more variables than the limit of %d: move the fixed ones to env", maxAxes)
	}
	if m.size() > maxCells {
		v.errorf("matrix has more cells than the limit of %d: list fewer values, or loop inside the benchmark", maxCells)
	}
	return m
}

func readAxis(v value) []string {
	if v.node.Style == 0 && strings.Contains(v.node.Value, ", ") {
		v.invalid("put [ ] around several values, or quotes around one")
	}
	var values []string
	seen := map[string]bool{}
	for _, item := range v.items() {
		s := item.text()
		switch {
		case item.isMap() || item.isList():
		case isNull(item.node) && s == "":
			item.errorf(`%s lacks a value: write one, or "" for empty text`, v.name())
		case seen[s]:
			item.errorf("%s lists %s twice: keep one", v.name(), quote(s))
		}
		seen[s] = true
		values = append(values, s)
	}
	if len(values) == 0 {
		v.errorf("%s has no values, so nothing would run: list some, or remove it", v.name())
	}
	return values
}
