package devcode

import "github.com/org/magpie-action/internal/read/harness"

// Measurements returns what the function uses as a row of the given name. Unless
// the options say otherwise, only what is [Costly] gates: more registers or more
// code are as often the price of a gain.
func (f *Function) Measurements(name string, opts harness.Options) []harness.Measurement {
	var row []harness.Measurement
	for _, metric := range Metrics() {
		if value, ok := f.Usage[metric]; ok {
			row = append(row, opts.Apply(harness.Measurement{
				Name: name, Metric: metric, Value: float64(value), Unit: Unit(metric),
				Better: harness.Lower, Gates: Costly(metric), Exact: true,
			}))
		}
	}
	return row
}
