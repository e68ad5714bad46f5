package harness

import "github.com/tidwall/gjson"

func isHyperfine(doc gjson.Result) bool { return has(doc, "results.0.command") }

func readHyperfine(c *collector, docs []gjson.Result) {
	for _, doc := range docs {
		seen := ordinals{}
		for _, result := range c.members(doc.Get("results")) {
			// A command given a name may hide the parameters that it ran with.
			var parameters []pair
			for key, value := range c.members(result.Get("parameters")) {
				parameters = append(parameters, pair{key, value.String()})
			}
			command := result.Get("command").String()
			r := c.variant(command+seen.suffix(command+"\n"+joinPairs(parameters)), parameters...)
			for _, code := range c.members(result.Get("exit_codes")) {
				if code.Type == gjson.Null {
					r.fail("a run was killed by a signal")
				} else if code.Int() != 0 {
					r.fail("a run exited with status " + code.String())
				}
			}
			c.addStatistics(r, result)
			for _, key := range []string{"user", "system"} {
				c.addField(r, result.Get(key), sample{metric: key, unit: seconds})
			}
			for _, bytes := range c.members(result.Get("memory_usage_byte")) {
				c.addField(r, bytes, sample{metric: "memory_usage_byte", unit: bytesUnit, better: Lower})
			}
		}
	}
}
