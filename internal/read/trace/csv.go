package trace

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/plain"
)

// WriteCSV writes the table to gap_analysis.csv in dir, which it makes. With
// perRank, each rank also gets a gap_analysis_rank<N>.csv.
func (a *Analysis) WriteCSV(dir string, perRank bool) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	path := filepath.Join(dir, "gap_analysis.csv")
	if err := writeCSV(path, a.Top); err != nil {
		return err
	}
	a.CSVPath, a.OutputDir = path, dir
	if !perRank {
		return nil
	}
	for _, r := range a.Ranks {
		if err := writeCSV(a.RankCSV(r), r.Top); err != nil {
			return err
		}
	}
	return nil
}

// RankCSV returns where [Analysis.WriteCSV] put a rank's table.
func (a *Analysis) RankCSV(r Rank) string {
	return filepath.Join(a.OutputDir, fmt.Sprintf("gap_analysis_rank%d.csv", r.Rank))
}

func writeCSV(path string, kernels []Kernel) error {
	fixed := func(x float64) string { return strconv.FormatFloat(x, 'f', 2, 64) }
	rows := [][]string{{"Name", "Calls", "Self CUDA total (us)", "Avg time (us)", "% Total", "Input Shapes"}}
	for _, k := range kernels {
		rows = append(rows, []string{cell(k.Name), strconv.Itoa(k.Calls), fixed(k.Total), fixed(k.Avg), fixed(k.Percent), cell(k.Shapes)})
	}
	var b bytes.Buffer
	if err := csv.NewWriter(&b).WriteAll(rows); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o666)
}

// cell keeps a spreadsheet from taking text for a formula.
func cell(text string) string {
	if text = plain.Line(text); strings.IndexAny(text, "=+-@") == 0 {
		return "'" + text
	}
	return text
}
