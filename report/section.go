package report

import (
	"slices"

	"github.com/org/magpie-action/internal/plain"
)

// A section is a titled table that stands beside the cases. All its text is
// untrusted, and the layouts escape it.
type section struct {
	title   string
	columns []plain.Column
	rows    [][]string // those that matter most first
	notes   []string
}

func (r *Report) sections() []section {
	return slices.Concat(r.analysisSections(), r.resourceSections(), r.servingSections())
}

func (t *textWriter) section(s section) {
	table := t.newTable(s.columns...)
	for _, row := range s.rows {
		table.Add("", row...)
	}
	t.add(t.paint(plain.Bold, plain.Line(s.title)) + "\n" + table.String())
	t.paragraph("", "", s.notes...)
}
