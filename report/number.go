package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// A quantity is a value as it is shown. The zero quantity is an absent one.
type quantity struct {
	number, unit string
}

// A scale is a unit to show values in, and its size in the unit they come in.
type scale struct {
	factor float64
	unit   string
}

// scaleFor returns the unit that suits a value of the given size.
func scaleFor(size float64, unit string) scale {
	if size == 0 {
		return scale{1, unit}
	}
	step, prefixes := 1000.0, []string{"", "k", "M", "G", "T", "P"}
	switch unit {
	case "s":
		s := scale{1, "s"}
		for _, smaller := range []string{"ms", "µs", "ns", "ps"} {
			if size/s.factor < 0.999995 {
				s = scale{s.factor / 1000, smaller}
			}
		}
		return s
	case "B":
		step, prefixes = 1024, []string{"", "Ki", "Mi", "Gi", "Ti", "Pi"}
	case "B/s", "FLOP/s", "Hz":
	default:
		// A unit that is not known here may have a prefix already.
		if size < 1e5 {
			return scale{1, unit}
		}
		unit = " " + unit
	}
	factor, i := 1.0, 0
	for ; i < len(prefixes)-1 && size/factor >= step; i++ {
		factor *= step
	}
	return scale{factor, strings.TrimSpace(prefixes[i] + unit)}
}

// quantities shows base and head in one unit, that of the smaller, so that both
// keep three digits or more. Counts are shown in full.
func quantities(base, head *float64, unit string, exact bool) (q [2]quantity) {
	values := [2]*float64{finite(base), finite(head)}
	smallest, whole := 0.0, unit != "s"
	for _, v := range values {
		if v != nil && *v != 0 {
			size := math.Abs(*v)
			whole = whole && size == math.Trunc(size) && (size < 1e3 || exact && size < 1e12)
			if smallest == 0 || size < smallest {
				smallest = size
			}
		}
	}
	s, decimals := scaleFor(smallest, unit), 2
	if whole {
		s, decimals = scale{1, unit}, 0
	} else if least := smallest / s.factor; 0 < least && least < 0.999995 {
		decimals = 2 - int(math.Floor(math.Log10(least)))
	}
	for i, v := range values {
		if v == nil {
			continue
		}
		q[i] = quantity{strconv.FormatFloat(*v/s.factor, 'f', decimals, 64), s.unit}
		if len(q[i].number) > 12 {
			q[i] = quantity{strconv.FormatFloat(*v, 'g', 4, 64), unit}
		}
	}
	return q
}

// FormatValues shows a value of base and one of head, for use in a sentence.
func FormatValues(base, head float64, unit string) (ofBase, ofHead string) {
	q := quantities(&base, &head, unit, false)
	return strings.TrimSpace(q[0].number + " " + q[0].unit), strings.TrimSpace(q[1].number + " " + q[1].unit)
}

// finite treats NaN and the infinities as absent.
func finite(v *float64) *float64 {
	if v == nil || !isFinite(*v) {
		return nil
	}
	return v
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// signed shows a change as a percentage with its sign.
func signed(change float64, decimals int) string {
	if math.Abs(change) >= 1e4 {
		return fmt.Sprintf("%+.1e%%", 100*change)
	}
	s := fmt.Sprintf("%+.*f%%", decimals, 100*change)
	if strings.Trim(s, "+-0.%") == "" {
		return s[1:]
	}
	return s
}

// percent shows a setting or a size as a percentage, with no needless digit.
func percent(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(100*v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "%"
}

// optionalPercent shows a measured size with fixed decimals, to stand in a column.
func optionalPercent(v *float64, absent string) string {
	if finite(v) == nil {
		return absent
	}
	return fmt.Sprintf("%.1f%%", 100**v)
}

func duration(seconds float64) string {
	if seconds < 10 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(math.Round(seconds)) * time.Second).String()
}
