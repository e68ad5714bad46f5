package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/read/harness"
)

// readBuilt returns the device functions in built files. It returns nothing if
// the files are a benchmark's output.
func readBuilt(paths []string, opts harness.Options) (*harness.Result, error) {
	var functions []devcode.Function
	intermediate := false
	for i, path := range paths {
		file, err := devcode.ReadFile(path)
		_, unopened := errors.AsType[*os.PathError](err)
		switch {
		case i == 0 && opts.Format != harness.Resources && (unopened || errors.Is(err, devcode.ErrFormat)):
			return nil, nil
		case unopened:
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		intermediate = intermediate || file.Intermediate
		for _, f := range file.Functions {
			f.File = path
			functions = append(functions, f)
		}
	}
	if len(functions) == 0 && intermediate {
		return nil, fmt.Errorf("%s: %w", strings.Join(paths, ", "), devcode.ErrIntermediate)
	}
	if len(functions) == 0 {
		return nil, fmt.Errorf("%s: it is a built file with no device code: to read what it prints, pipe that to magpie parse -", strings.Join(paths, ", "))
	}
	res := &harness.Result{Format: harness.Resources}
	for _, p := range devcode.Compare(nil, functions) {
		res.Measurements = append(res.Measurements, p.Head.Measurements(p.Arch+"/"+p.Name, opts)...)
	}
	return res, nil
}

// widestName keeps one template of many thousand characters from widening every row.
const widestName = 160

// describeBuilt gives each function one row.
func describeBuilt(res *harness.Result, width int) string {
	var names, gating []string
	present, values := map[string]bool{}, map[[2]string]string{}
	for _, m := range res.Measurements {
		if len(names) == 0 || names[len(names)-1] != m.Name {
			names = append(names, m.Name)
		}
		if m.Gates && !slices.Contains(gating, m.Metric) {
			gating = append(gating, m.Metric)
		}
		present[m.Metric], values[[2]string{m.Name, m.Metric}] = true, fmt.Sprintf("%.0f", m.Value)
	}
	metrics := slices.DeleteFunc(devcode.Metrics(), func(metric string) bool { return !present[metric] })
	table := plain.Table{Width: width, Color: width > 0 && os.Getenv("NO_COLOR") == "", Columns: []plain.Column{{Title: "name", Shrink: true}}}
	for _, metric := range metrics {
		table.Columns = append(table.Columns, plain.Column{Title: metric, Right: true})
	}
	for _, name := range names {
		row := []string{plain.Shorten(plain.Line(name), widestName)}
		for _, metric := range metrics {
			row = append(row, values[[2]string{name, metric}])
		}
		table.Add("", row...)
	}
	return fmt.Sprintf("Read as resources: %s, gating on %s.\n\n%s",
		plain.Count(len(names), "device function"), cmp.Or(strings.Join(gating, " and "), "nothing"), &table)
}
