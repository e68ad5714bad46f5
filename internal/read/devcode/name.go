package devcode

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

const (
	// maxMangled keeps the input of the demangler short, since it recurses.
	maxMangled = 16 << 10
	// A demangled name is cut at 2 to this power, since it can double with each few bytes.
	maxDemangledLog = 16
)

// Compilers set a unit's private symbols apart with a hash of its path, which
// differs between the sides.
var (
	nvccPrefix    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^__nv_static_(\d+)_`) })
	nvccNamespace = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b_INTERNAL_\w+::`) })
)

// demangled returns a symbol's name, and the same with its parameters.
func demangled(symbol string) (name, signature string) {
	if m := nvccPrefix().FindStringSubmatch(symbol); m != nil {
		if n, err := strconv.Atoi(m[1]); err == nil && n < len(symbol)-len(m[0]) {
			symbol = symbol[len(m[0])+n+1:]
		}
	}
	for _, suffix := range []string{".intern.", ".static.", ".__uniq.", ".llvm."} {
		symbol, _, _ = strings.Cut(symbol, suffix)
	}
	name, signature = symbol, symbol
	if len(symbol) > maxMangled {
		return name, signature
	}
	defer func() { _ = recover() }() // a name that upsets the demangler stays as it is
	text := func(options ...demangle.Option) string {
		return nvccNamespace().ReplaceAllString(demangle.Filter(symbol, append(options, demangle.NoRust, demangle.MaxLength(maxDemangledLog))...), "")
	}
	return text(demangle.NoParams), text()
}
