package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/testkit"
)

// TestAMDExamples loads the files that AMD's Magpie ships.
func TestAMDExamples(t *testing.T) {
	dir := testkit.ThirdParty("magpie-examples")
	if dir == "" {
		t.Skip("skipped: AMD Magpie's examples are not in $MAGPIE_TEST_DATA")
	}
	refusals := map[string]string{"accordo": "Accordo", "agentx": "AgentX", "_di_": "disaggregation"}
	const evaluates = "newer/benchmark_vllm_qwen3_next_80b_fp8.yaml"
	count := 0
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		count++
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		name := filepath.Base(path)
		f, err := Parse(name, data)
		for part, feature := range refusals {
			if strings.Contains(name, part) {
				if err == nil || !strings.Contains(err.Error(), feature+" is not supported") || strings.Contains(err.Error(), "\n") {
					t.Errorf("%s: got %v, want only a refusal of %s", name, err, feature)
				}
				return nil
			}
		}
		if strings.HasSuffix(path, evaluates) != (err != nil) || err != nil && !strings.Contains(err.Error(), "lm-eval is not supported") {
			t.Errorf("%s: got %v", path, err)
		}
		if err != nil {
			return nil
		}
		warnings := strings.Join(f.Warnings, "\n")
		if len(f.Kernels) == 0 || (f.Kernels[0].Serving != nil) != strings.HasPrefix(name, "benchmark") {
			t.Errorf("%s: %d kernels, and warnings:\n%s", name, len(f.Kernels), warnings)
		}
		return nil
	})
	if err != nil || count == 0 {
		t.Fatalf("read %d examples: %v", count, err)
	}
}
