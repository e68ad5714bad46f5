package cli

import (
	"strings"
	"testing"
)

func TestArrange(t *testing.T) {
	for line, want := range map[string]string{
		"-v benchmark --benchmark-config F":        "benchmark -v --benchmark-config F",
		"-ve ray --docker=I analyze --no-p a.hip":  "analyze -ve ray --docker-image=I --no-perf a.hip",
		"-c compare analyze":                       "analyze -c compare",
		"-w2 compare -t --no-p --basel=1 -- --out": "compare -w2 -t --no-p --baseline=1 -- --out",
		"compare --base main --head x":             "compare --base main --head x",
		"-v task result --wa ID":                   "task result -v --wait ID",
		"-v -e local --gpu analyze":                "--gpu-info",
		"worker ray --he":                          "worker ray --he",
	} {
		_, got, err := arrange(newRoot(), strings.Fields(line))
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}
