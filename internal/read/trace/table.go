package trace

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/org/magpie-action/internal/plain"
)

// A server runs some hundreds of kernels. The limits leave room for Python's
// functions too.
const (
	maxNames     = 50_000
	maxNameBytes = 16 << 20 // of all of them
	shapesShown  = 10

	// Templates give kernels names of many kilobytes.
	maxNameLength    = 8 << 10
	listedNameLength = 400
	maxListed        = 5000
)

var errTooManyNames = fmt.Errorf("there are over %d names of events, or %d MiB of them, which is the limit: choose fewer categories",
	maxNames, maxNameBytes>>20)

// A table adds up events by name.
type table struct {
	rows      []*row
	byName    map[string]*row
	nameBytes int
}

type row struct {
	index  int // in rows
	name   string
	calls  int
	total  float64
	shapes []string
}

func newTable() *table { return &table{byName: map[string]*row{}} }

// row returns the row of that name, and makes it if need be.
func (t *table) row(name []byte) (*row, error) {
	if r := t.byName[string(name)]; r != nil {
		return r, nil
	}
	if len(name) > maxNameLength || !utf8.Valid(name) {
		return t.named(shorten(validName(string(name)), maxNameLength))
	}
	return t.named(string(name))
}

func (t *table) named(name string) (*row, error) {
	if r := t.byName[name]; r != nil {
		return r, nil
	}
	if t.nameBytes += len(name); len(t.rows) >= maxNames || t.nameBytes > maxNameBytes {
		return nil, errTooManyNames
	}
	r := &row{index: len(t.rows), name: name}
	t.rows, t.byName[name] = append(t.rows, r), r
	return r, nil
}

func (r *row) addShape(shape string) {
	if len(r.shapes) < shapesShown && !slices.Contains(r.shapes, shape) {
		r.shapes = append(r.shapes, shape)
	}
}

func (t *table) merge(other *table) error {
	for _, from := range other.rows {
		r, err := t.named(from.name)
		if err != nil {
			return err
		}
		r.calls += from.calls
		r.total += from.total
		for _, shape := range from.shapes {
			r.addShape(shape)
		}
	}
	return nil
}

func (t *table) total() float64 {
	sum := 0.0
	for _, r := range t.rows {
		sum += r.total
	}
	return toNanosecond(sum)
}

// longest returns at most n rows. Ties stay in the order of the traces.
func (t *table) longest(n int) []*row {
	rows := slices.Clone(t.rows)
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(b.total, a.total) })
	return rows[:min(n, len(rows))]
}

func (t *table) top(k int) []Kernel {
	kernels, all := []Kernel{}, t.total()
	for _, r := range t.longest(k) {
		kernel := Kernel{Name: r.name, Calls: r.calls, Total: toNanosecond(r.total), Shapes: strings.Join(r.shapes, "; ")}
		kernel.Avg = kernel.Total / float64(r.calls)
		if all > 0 {
			kernel.Percent = kernel.Total / all * 100
		}
		kernels = append(kernels, kernel)
	}
	return kernels
}

func (t *table) sums() []Sum {
	var sums []Sum
	for _, r := range t.longest(maxListed) {
		sums = append(sums, Sum{shorten(r.name, listedNameLength), r.calls, toNanosecond(r.total)})
	}
	return sums
}

// toNanosecond drops the error of adding, which is below the profiler's step.
func toNanosecond(us float64) float64 { return math.Round(us*1000) / 1000 }

// shorten ends a name that is too long with a hash of it all, because kernels
// may differ in only their last template argument.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s#%x", plain.Truncate(name, limit-13), sum[:6])
}
