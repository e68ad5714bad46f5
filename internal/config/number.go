package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/org/magpie-action/internal/usage"
)

// parseNumber reads a finite decimal number.
func parseNumber(s string) (float64, bool) {
	if strings.ContainsAny(s, "xX") {
		return 0, false
	}
	n, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}

// amount returns a number that is zero or more.
func (v value) amount() float64 {
	n, ok := parseNumber(v.word())
	if !ok || n < 0 {
		v.invalid("use a number, zero or more, such as 2 or 0.5")
		return 0
	}
	return n
}

// between makes a reader of a whole number from least to most.
func between(least, most int) func(value) int {
	return func(v value) int {
		n, ok := parseNumber(v.word())
		if !ok || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
			v.invalid("use a whole number from %d to %d", least, most)
			return 0
		}
		return int(n)
	}
}

func (v value) whole() int { return between(0, 1_000_000)(v) }
func (v value) count() int { return between(1, 1_000_000)(v) }

// ParsePercent reads a percentage such as "5%" or "5 %" and returns it as a
// fraction. A bare number is read as a fraction up to 0.2, where it makes no
// sense as a percentage, and is refused as ambiguous above that.
func ParsePercent(s string) (float64, error) {
	p, err := parsePercent(s)
	if err != nil {
		return 0, usage.Errorf("%s: %w", printable(quote(s)), err)
	}
	return p, nil
}

func parsePercent(s string) (float64, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(s), "%")
	digits = strings.TrimSpace(digits)
	n, ok := parseNumber(digits)
	switch {
	case !ok && strings.Contains(digits, ","):
		return 0, errors.New("write a percentage with a decimal point and no comma, such as 2.5%")
	case !ok:
		return 0, errors.New("write a percentage, such as 5%")
	case n < 1e-6 || n > 1000:
		return 0, errors.New("use a percentage above 0% and at most 1000%")
	case percent:
		return n / 100, nil
	case n > 0.2:
		return 0, fmt.Errorf("a bare number is ambiguous, so write %.6g%% or %.6g%%", n, n*100)
	}
	return n, nil
}

func (v value) percent() float64 {
	p, err := parsePercent(v.word())
	if err != nil {
		v.invalid("%v", err)
	}
	return p
}

// duration reads forms such as 90s, 1h30m, "1h 30m" and "10 minutes".
func (v value) duration() time.Duration {
	if n, bare := parseNumber(v.word()); bare && n > 0 {
		// AMD's files count seconds and GitHub's count minutes.
		v.invalid("a bare number is ambiguous, so write %gs or %gm", n, n)
		return 0
	}
	seconds, ok := parseSeconds(v.word())
	if !ok || seconds < 0.001 || seconds > maxDuration.Seconds() {
		v.invalid("use a time such as 90s, 10m or 1h30m, above zero and at most %gh", maxDuration.Hours())
		return 0
	}
	return time.Duration(math.Round(seconds * float64(time.Second)))
}

func parseSeconds(s string) (total float64, ok bool) {
	for s != "" {
		rest := strings.TrimLeft(s, "0123456789.")
		n, ok := parseNumber(s[:len(s)-len(rest)])
		rest = strings.TrimSpace(rest)
		s = strings.TrimLeftFunc(rest, unicode.IsLetter)
		unit := secondsIn(rest[:len(rest)-len(s)])
		if !ok || unit == 0 {
			return 0, false
		}
		total += n * unit
		s = strings.TrimSpace(s)
	}
	return total, true
}

func secondsIn(unit string) float64 {
	switch unit {
	case "ms":
		return 0.001
	case "s", "sec", "secs", "second", "seconds":
		return 1
	case "m", "min", "mins", "minute", "minutes":
		return 60
	case "h", "hr", "hrs", "hour", "hours":
		return 3600
	case "d", "day", "days":
		return 24 * 3600
	}
	return 0
}
