package explain

import (
	"fmt"
	"slices"
	"testing"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/devcode"
)

func deviceFunction(name string, spills int64) devcode.Function {
	return devcode.Function{Name: name, Signature: name, Arch: "gfx942", Usage: devcode.Usage{devcode.Scratch: 4 * spills, devcode.VGPRSpills: spills}}
}

func TestWhichFunctionsGetCases(t *testing.T) {
	for unchanged, want := range map[int][]string{
		2:                    {"changed", "new1", "new2", "new3", "same0", "same1"},
		maxFunctionCases + 1: {"changed", "new1", "new3", "same0"},
	} {
		b := []devcode.Function{deviceFunction("changed", 0), deviceFunction("gone", 0)}
		h := []devcode.Function{deviceFunction("changed", 1), deviceFunction("new1", 0), deviceFunction("new2", 0), deviceFunction("new3", 5)}
		for i := range unchanged {
			same := deviceFunction(fmt.Sprint("same", i), 0)
			b, h = append(b, same), append(h, same)
		}
		var got []string
		for _, p := range judged(devcode.Compare(b, h)) {
			got = append(got, p.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %d unchanged: got %v, want %v", unchanged, got, want)
		}
	}
}

func TestSpillThresholdYieldsToRules(t *testing.T) {
	gate := config.DefaultGate()
	gate.Rules = []config.Rule{{Match: "k/*/hot", Threshold: 0.01}}
	gate = EaseSpills(gate, "k")
	for id, want := range map[[2]string]float64{
		{"k/sm_90/cold", devcode.Scratch}:   spillThreshold,
		{"k/sm_90/hot", devcode.Scratch}:    0.01,
		{"k/sm_90/cold", devcode.Registers}: 0.05,
		{"other/row", devcode.Scratch}:      0.05,
	} {
		if got := gate.For(id[0], id[1]).Threshold; got != want {
			t.Errorf("%v: got %v, want %v", id, got, want)
		}
	}
}
