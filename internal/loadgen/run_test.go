package loadgen

import (
	"net/http/httptest"
	"testing"

	"github.com/org/magpie-action/internal/servetest"
)

func TestRun(t *testing.T) {
	server := httptest.NewServer(&servetest.Server{})
	defer server.Close()
	r, err := Run(t.Context(), Workload{BaseURL: server.URL, InputLen: 20, OutputLen: 10, RangeRatio: 1, Prompts: 12, Concurrency: 3, Warmups: 2})
	if err != nil || r.Fault() != nil || r.TotalInputTokens != 240 || r.TotalOutputTokens != 120 {
		t.Fatalf("got %+v, %v", r, err)
	}
}
