package harness

import (
	"iter"

	"github.com/tidwall/gjson"
)

// isVLLM recognises the files of vllm bench serve, throughput and latency.
func isVLLM(doc gjson.Result) bool {
	run := firstRecord(doc)
	return has(run, "output_throughput", "completed") || has(run, "request_throughput", "completed") ||
		has(run, "tokens_per_second", "total_num_tokens") || has(run, "avg_latency", "latencies")
}

func readVLLM(c *collector, docs iter.Seq[gjson.Result]) {
	seen := ordinals{}
	for run := range c.records(docs) {
		switch {
		case has(run, "total_num_tokens"):
			r := c.row(seen.next("throughput"))
			for _, s := range []sample{
				{metric: "tokens_per_second", unit: tokensRate, role: primary},
				{metric: "requests_per_second", unit: "req/s"},
				{metric: "elapsed_time", unit: seconds},
				{metric: "num_requests", better: Equal},
				{metric: "total_num_tokens", better: Equal},
			} {
				c.addField(r, run.Get(s.metric), s)
			}
		case has(run, "avg_latency"):
			r := c.row(seen.next("latency"))
			c.addField(r, run.Get("avg_latency"), sample{metric: "avg_latency", unit: seconds, role: primary})
			for percent, value := range c.members(run.Get("percentiles")) {
				c.addField(r, value, sample{metric: "p" + percent + "_latency", unit: seconds})
			}
		default:
			keys := []string{"max_concurrency", "num_prompts"}
			if run.Get("burstiness").Float() != 1 { // older versions lack the key, and behave as 1
				keys = append(keys, "burstiness")
			}
			name := joinName(run.Get("model_id").Str, servingWorkload(run, keys...))
			readServingRun(c, c.row(seen.next(name)), run)
		}
	}
}
