package gpu

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/worker/proc"
)

const (
	// toolTimeout allows for a driver that must wake eight devices first.
	toolTimeout   = 30 * time.Second
	maxToolOutput = 8 << 20
	mebibyte      = 1 << 20
)

// A tool is a vendor's program. Its path is empty if it is not installed.
type tool struct {
	name, path string
	// run returns what the tool printed even if it failed, because one broken
	// device fails a query that the others answer.
	run func(ctx context.Context, args ...string) (string, error)
}

func find(env environ.Env, name string) tool {
	path := env.LookPath(name, "/")
	vars := env.List()
	return tool{name, path, func(ctx context.Context, args ...string) (string, error) {
		return output(ctx, name, &proc.Spec{
			Path: path, Argv: append([]string{path}, args...), Dir: "/",
			Env: vars, Timeout: toolTimeout, Keep: maxToolOutput,
		})
	}}
}

func output(ctx context.Context, name string, spec *proc.Spec) (string, error) {
	r, err := proc.Run(ctx, spec)
	switch {
	case err != nil:
		return "", err
	case r.TimedOut:
		return "", fmt.Errorf("%s did not answer in %v", name, toolTimeout)
	case !r.OK():
		said := cmp.Or(plain.Line(string(bytes.TrimSpace(r.Tail))), "it gave no reason")
		return string(r.Stdout), fmt.Errorf("%s failed: %s", name, plain.Truncate(said, 300))
	}
	return string(r.Stdout), nil
}

// json returns the first JSON value that starts a line, as warnings may precede it.
func (t tool) json(ctx context.Context, args ...string) (gjson.Result, error) {
	out, err := t.run(ctx, args...)
	at := 0
	for line := range strings.Lines(out) {
		if line[0] == '{' || line[0] == '[' {
			if value := gjson.Get(out[at:], "..0"); gjson.Valid(value.Raw) {
				return value, nil
			}
		}
		at += len(line)
	}
	if err == nil {
		err = fmt.Errorf("%s %s printed no JSON: %s", t.name, args[0], plain.Truncate(plain.Line(out), 300))
	}
	return gjson.Result{}, err
}

// known returns a field's text, or "" for the tools' ways of not knowing.
func known(field string) string {
	field = strings.TrimSpace(field)
	if strings.HasPrefix(field, "[") || strings.HasPrefix(field, "N/A") || strings.EqualFold(field, "unknown") {
		return ""
	}
	return field
}

// reading returns the number that starts a field, as in "71", "1040MHz" or
// "(96Mhz)", or nil if there is none.
func reading(field string) *float64 {
	field = strings.TrimLeft(field, " (")
	if end := strings.IndexFunc(field, func(r rune) bool { return r != '.' && (r < '0' || r > '9') }); end >= 0 {
		field = field[:end]
	}
	v, err := strconv.ParseFloat(field, 64)
	if err != nil || v >= math.MaxInt64/mebibyte {
		return nil
	}
	return &v
}

// number is reading, with zero for none.
func number(field string) float64 {
	if v := reading(field); v != nil {
		return *v
	}
	return 0
}
