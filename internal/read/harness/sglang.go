package harness

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

func isSGLang(doc gjson.Result) bool {
	run := firstRecord(doc)
	return has(run, "output_throughput", "dataset_name") && !has(run, "model_id") || isSGLangOffline(run)
}

// isSGLangOffline recognises a run of bench_offline_throughput.
func isSGLangOffline(run gjson.Result) bool {
	return has(run, "output_throughput", "successful_requests")
}

func readSGLang(c *collector, docs iter.Seq[gjson.Result]) {
	seen := ordinals{}
	for run := range c.records(docs) {
		if isSGLangOffline(run) {
			readServingRun(c, c.row(seen.next("offline")), run)
			continue
		}
		dataset, keys := run.Get("dataset_name").Str, []string{"max_concurrency"}
		if strings.HasPrefix(dataset, "random") { // the lengths are written for every dataset
			keys = append(keys, "random_input_len", "random_output_len")
		}
		readServingRun(c, c.row(seen.next(joinName(dataset, servingWorkload(run, keys...)))), run)
	}
}
