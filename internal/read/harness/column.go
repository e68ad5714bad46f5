package harness

import (
	"math"
	"slices"
	"strings"
)

// column returns the index of the column with this name, or -1. Failing an
// exact match it overlooks case, punctuation and a unit in brackets.
func (t *table) column(name string) int {
	if i := slices.Index(t.header, name); i >= 0 {
		return i
	}
	id := columnID(name)
	return slices.IndexFunc(t.header, func(header string) bool {
		base, _, _ := cutBrackets(header)
		return id != "" && (columnID(header) == id || columnID(base) == id)
	})
}

func (t *table) hasColumns(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return t.column(name) < 0 })
}

// A content is what the cells of a column hold.
type content int

const (
	noValues content = iota
	wholeNumbers
	fractions
	quantities // numbers with a unit of time or rate
	freeText
)

// A survey sums up the cells of one column.
type survey struct {
	numbers       content // the most telling kind among the numbers
	texts, filled int
	booleans      int
	verdicts      bool   // some cell says how a check came out
	varies        bool   // some cell differs from the first
	unit          string // that the first number is written with
}

func (t *table) survey(column int) *survey {
	if t.surveys == nil {
		t.surveys = make([]survey, len(t.header))
		var first []string
		for cells := range t.rows() {
			if first == nil {
				first = cells
			}
			for i := range t.surveys {
				t.surveys[i].add(cells[i], t.decimalCommas)
				t.surveys[i].varies = t.surveys[i].varies || cells[i] != first[i]
			}
		}
	}
	return &t.surveys[column]
}

func (s *survey) add(cell string, decimalCommas bool) {
	if isMissing(cell) {
		return
	}
	value, unit, ok := readNumber(cell)
	s.verdicts = s.verdicts || !ok && isVerdict(cell)
	if isOutcome(cell) {
		return
	}
	if ok && unit == "" && decimalCommas {
		value, _ = decimalComma.parse(cell)
	}
	if ok && s.filled == s.texts {
		s.unit = unit
	}
	switch s.filled++; {
	case !ok || unit != "" && lookupUnit(unit).base == bytesUnit:
		s.texts++
		if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
			s.booleans++
		}
	case unit != "" && lookupUnit(unit).isSpeed():
		s.numbers = quantities
	case unit != "" || value != math.Trunc(value):
		s.numbers = max(s.numbers, fractions)
	default:
		s.numbers = max(s.numbers, wholeNumbers)
	}
}

func (t *table) content(column int) content {
	s := t.survey(column)
	// One garbled value must not turn a metric into part of the name.
	if s.texts > 0 && (s.numbers < fractions || 2*s.texts > s.filled) {
		return freeText
	}
	return s.numbers
}

// style returns the style that the numbers in some columns show.
func (t *table) style(columns ...int) numberStyle {
	var style numberStyle
	for cells := range t.rows() {
		for _, i := range columns {
			if style.observe(cells[i]); style != undecided {
				return style
			}
		}
	}
	switch {
	case t.decimalCommas:
		return decimalComma
	case t.semicolons && !t.decimalPoints:
		return unknownLocale
	}
	return undecided
}

func isMissing(cell string) bool {
	return cell == "" || len(cell) <= 4 && !isDigit(cell[0]) && inList(strings.ToLower(cell), "nan n/a na none null - -- — <na> #n/a")
}
