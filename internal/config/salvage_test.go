package config

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestSalvage(t *testing.T) {
	for _, c := range []struct {
		text, want string
		gateIntact bool
	}{
		{kernel("test_command: t", "fail_pattern: WRONG"), kernel("fail_pattern: WRONG"), true},
		{kernel("fail_patern: WRONG") + "gaet: {treshold: 1%}", kernel("fail_pattern: WRONG") + "gate: {threshold: 1%}", true},
		{kernel("cpus: 1", "cpu: 2", "cpus: 3"), kernel("cpus: 1"), true},
		{"x-k: &k {testcase_command: ./t, colour: red}\nkernels: [{<<: *k, id: k}]", kernel(), true},
		{kernel("build: lib") + "  - {id: idle}\nbuilds: {lib: {venv: true}}", kernel(), true},
		{gate("threshold: 1%\n  max_pairs: 5"), gate("threshold: 1%"), true},
		{gate("threshold: 50\n  on_inconclusive: fail"), gate("on_inconclusive: fail"), false},
		{gate("rules: [{match: '*', min_delta: 2}, {match: k, threshold: 1%}]"), gate("rules: [{match: k, threshold: 1%}]"), false},
		// Without its first key, the rule would cover every case.
		{gate("rules: [{only: k/a, metric: time, report_only: true}]"), kernel(), false},
	} {
		got := Salvage([]byte(c.text))
		want := Salvaged{mustParse(t, c.want), c.gateIntact}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(File{}, "Lines")); diff != "" {
			t.Errorf("%s\n(-want +got):\n%s", c.text, diff)
		}
	}
	for _, text := range []string{"", "kernels: [", "- a", kernel("paths: !a")} {
		if got := Salvage([]byte(text)); got.File != nil {
			t.Errorf("%q gave %+v", text, got.File)
		}
	}
}
