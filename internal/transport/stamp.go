package transport

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"strings"

	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/version"
)

// A Stamp says which magpie is at one end of a connection. No part of it is set
// by hand, and none depends on the system or the architecture. Every release
// must be able to read every other's, so its fields keep their names and types.
type Stamp struct {
	// Release is what magpie --version prints. Release d5b54f3 sends none.
	Release string `json:",omitempty"`
	// Commit is empty for a build outside a git checkout.
	Commit string `json:",omitempty"`
	// Format is a hash of the types that the two ends exchange. It tells apart
	// builds that Release cannot: those with uncommitted edits, or with no name.
	// It is never 0 or 1, the values that release d5b54f3 takes for its own.
	Format int64 `json:",omitempty"`
}

// NewStamp returns this program's stamp, for a connection that carries values
// of the same types as messages.
func NewStamp(messages ...any) Stamp {
	hash := fnv.New32a()
	seen := map[reflect.Type]int{}
	for _, m := range messages {
		describe(hash, reflect.TypeOf(m), seen)
	}
	return Stamp{Release: version.String(), Commit: version.Commit(), Format: 2 + int64(hash.Sum32())}
}

// describe writes what decides the JSON of a type: its kind, and the names, tags
// and types of its fields. seen numbers the structs that have been described.
func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]int) {
	fmt.Fprint(w, t.Kind(), "(")
	switch t.Kind() {
	case reflect.Map:
		describe(w, t.Key(), seen)
		describe(w, t.Elem(), seen)
	case reflect.Array:
		fmt.Fprint(w, t.Len())
		describe(w, t.Elem(), seen)
	case reflect.Pointer, reflect.Slice:
		describe(w, t.Elem(), seen)
	case reflect.Struct:
		if n, ok := seen[t]; ok {
			fmt.Fprint(w, n)
			break
		}
		seen[t] = len(seen)
		for field := range t.Fields() {
			if field.IsExported() || field.Anonymous {
				fmt.Fprintf(w, "%s %q ", field.Name, field.Tag.Get("json"))
				describe(w, field.Type, seen)
			}
		}
	}
	fmt.Fprint(w, ")")
}

// Match returns a usage error that names both releases, unless the worker may
// run the driver's tasks. remedy says how to get a worker that may.
func Match(driver, worker Stamp, remedy string) error {
	switch {
	case !sameRelease(driver, worker):
		return usage.Errorf("the worker is %v, and the driver is %v: %s", worker, driver, remedy)
	case driver.Format != worker.Format:
		return usage.Errorf("the worker is %v, and the driver is %v, built from other source: %s", worker, driver, remedy)
	}
	return nil
}

// sameRelease reports whether two builds can be of one release.
func sameRelease(a, b Stamp) bool {
	switch {
	case a.Release == "" || b.Release == "":
		return false
	case a.Release == version.Devel || b.Release == version.Devel:
		return true // a build from a source archive does not know its release
	case a.Commit != "" && a.Commit == b.Commit:
		return true // a clone without the tags gives the commit another name
	}
	// Any untracked file makes a build dirty, even the binary of an earlier build.
	return strings.TrimSuffix(a.Release, "+dirty") == strings.TrimSuffix(b.Release, "+dirty")
}

// String names the release for a person.
func (s Stamp) String() string {
	if s.Release == "" {
		return "an earlier release of magpie, which does not send its version"
	}
	return "magpie " + s.Release
}
