package serving

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/glob"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/read/inferencex"
)

// shownMetrics are reported beside those that gate. The counts guard against
// unequal work.
var shownMetrics = []string{
	"output_throughput", "request_throughput", "median_ttft_ms", "p99_ttft_ms", "median_tpot_ms", "p99_itl_ms", "median_e2el_ms",
	"completed", "total_input_tokens", "total_output_tokens",
}

// readLoads turns one start's results into a row for each load, as if vLLM's
// client had printed them.
func readLoads(loads []config.Load, results []*inferencex.Result, options harness.Options) (*harness.Result, error) {
	all := &harness.Result{Format: "serving"}
	options.Format = "vllm"
	metrics := options.Metrics
	for i, result := range results {
		name := loads[i].Name
		options.Metrics = metricsOf(name, metrics)
		data, err := json.Marshal(result)
		if err != nil {
			return nil, err
		}
		one, err := harness.Read(data, options)
		if err != nil {
			return nil, err
		}
		for _, m := range one.Measurements {
			m.Name = name
			m.ID = harness.ID{Key: name}
			if m.Gates || slices.Contains(shownMetrics, m.Metric) {
				all.Measurements = append(all.Measurements, m)
			}
		}
	}
	return all, nil
}

// metricsOf returns the entries under metrics that apply to a load. The reader
// cannot match those written NAME::METRIC, since a result does not hold its
// load's name.
func metricsOf(load string, all []harness.Metric) (own []harness.Metric) {
	for _, m := range all {
		name, metric, named := strings.Cut(m.Match, "::")
		if named {
			m.Match = metric
		}
		if !named || glob.Name(name, load) {
			own = append(own, m)
		}
	}
	return own
}
