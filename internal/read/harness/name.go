package harness

import (
	"slices"
	"strconv"
	"strings"
)

// A pair is a parameter of a benchmark, which a name shows as key=value.
type pair struct{ key, value string }

func joinPairs(pairs []pair) string {
	var out strings.Builder
	for _, p := range pairs {
		if out.Len() > 0 {
			out.WriteByte(',')
		}
		out.WriteString(p.key)
		out.WriteByte('=')
		out.WriteString(p.value)
	}
	return out.String()
}

// joinName joins the parts of a name that are not empty.
func joinName(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}

// ordinals numbers the benchmarks that share a name without being repetitions,
// so that the sides pair them in order.
type ordinals map[string]int

// suffix returns "" the first time that it sees a name, then " #2" and so on.
func (o ordinals) suffix(name string) string {
	if o[name]++; o[name] > 1 {
		return " #" + strconv.Itoa(o[name])
	}
	return ""
}

func (o ordinals) next(name string) string { return name + o.suffix(name) }

// unused returns name, numbered if it is taken, and marks the result as taken.
func (o ordinals) unused(taken map[string]bool, name string) string {
	free := name
	for taken[free] {
		free = o.next(name)
	}
	taken[free] = true
	return free
}

// row returns the row with this name, which it adds if it is new.
func (c *collector) row(name string) *row { return c.variant(name) }

// variant returns the row with this name and these settings. The final name
// shows only the settings that tell it from other rows of that name, so one
// that changes between the sides, or that only one side reports, renames nothing.
func (c *collector) variant(name string, settings ...pair) *row {
	name = c.withoutPaths(oneLine(name))
	key := name
	if len(settings) > 0 {
		key += "\n" + joinPairs(settings)
	}
	r := c.byName[key]
	if r != nil {
		return r
	}
	// The copies let go of the output, which these strings are slices of.
	key = strings.Clone(key)
	r = &row{name: key[:len(name)], settings: slices.Clone(settings)}
	if c.admit(len(c.rows), key) {
		c.byName[key] = r
		c.rows = append(c.rows, r)
	}
	return r
}

// setNative records the harness's own name for the row.
func (r *row) setNative(name string) {
	if r.id.Native == "" {
		r.id.Native = strings.Clone(name)
	}
}

// assignKeys gives each row its [ID.Key]. It comes before nameVariants, which
// drops settings.
func (c *collector) assignKeys() {
	taken, seen := make(map[string]bool, len(c.rows)), ordinals{}
	for _, r := range c.rows {
		if r.id.Key == "" {
			r.id.Key = c.nameWith(r, r.settings)
		}
		r.id.Key = seen.unused(taken, r.id.Key)
	}
}

// nameWith returns the row's name followed by these settings.
func (c *collector) nameWith(r *row, settings []pair) string {
	return joinName(r.name, c.withoutPaths(oneLine(joinPairs(settings))))
}

// nameVariants gives the rows that share a name their final ones.
func (c *collector) nameVariants() {
	if len(c.rows) < 2 {
		return
	}
	groups := map[string][]*row{}
	for _, r := range c.rows {
		groups[r.name] = append(groups[r.name], r)
	}
	if len(groups) == len(c.rows) {
		return
	}
	for _, group := range groups {
		rowsWith := map[pair]int{}
		for _, r := range group {
			for _, p := range r.settings {
				rowsWith[p]++
			}
		}
		for _, r := range group {
			own := slices.DeleteFunc(r.settings, func(p pair) bool { return rowsWith[p] >= len(group) })
			r.name = c.nameWith(r, own)
		}
	}
	// A name that was built may equal another.
	taken, seen := map[string]bool{}, ordinals{}
	for _, r := range c.rows {
		r.name = seen.unused(taken, r.name)
	}
}

// temporaryName matches the names that mktemp and Python's tempfile make up.
var temporaryName = lazyRegexp(`/tmp(?:\.[A-Za-z0-9]{10}|[a-z0-9_]{8})\b`)

// withoutPaths makes the paths in text the same on both sides.
func (c *collector) withoutPaths(text string) string {
	for _, root := range c.opts.Roots {
		if root = strings.TrimRight(root, "/"); root != "" {
			text = strings.ReplaceAll(strings.ReplaceAll(text, root+"/", ""), root, ".")
		}
	}
	if strings.Contains(text, "/tmp") {
		text = temporaryName().ReplaceAllLiteralString(text, "/tmp.X")
	}
	return text
}

// versionedNamespace matches the namespaces of Thrust, CUB and rocPRIM that
// hold the library's version.
var versionedNamespace = lazyRegexp(`\b_?(?:THRUST|CUB|ROCPRIM|HIPCUB|V)_\d{5,}\w*::`)

// splitKernelName parts a GPU kernel's name from its parameter list, which a
// change may extend without making it another kernel.
func splitKernelName(symbol string) (name, parameters string) {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(symbol), " [clone .kd]"), ".kd")
	name = versionedNamespace().ReplaceAllLiteralString(strings.TrimPrefix(name, "void "), "")
	if !strings.HasSuffix(name, ")") {
		return name, ""
	}
	for i, depth := len(name)-1, 0; i > 0; i-- {
		switch name[i] {
		case ')':
			depth++
		case '(':
			if depth--; depth == 0 {
				return name[:i], name[i:]
			}
		}
	}
	return name, ""
}

// kernelRows finds the row of a launch. It remembers its answers, since a
// trace repeats a few kernels very many times.
type kernelRows map[[2]string]*row

func (k kernelRows) row(c *collector, symbol, grid string) *row {
	r := k[[2]string{symbol, grid}]
	if r == nil {
		name, parameters := splitKernelName(symbol)
		r = c.variant(name, pair{"args", parameters}, pair{"grid", grid})
		r.family = KernelFamily(r.name)
		k[[2]string{symbol, grid}] = r
	}
	return r
}

// isReference reports whether a column or provider is named after a library
// that benchmarks show for comparison, and so is not the code under test.
func isReference(name string) bool {
	parts := words(name)
	return len(parts) > 0 && slices.Contains([]string{
		"cublas", "cublaslt", "cudnn", "rocblas", "hipblas", "hipblaslt", "miopen",
		"torch", "pytorch", "huggingface", "ref", "reference", "baseline",
	}, parts[0])
}
