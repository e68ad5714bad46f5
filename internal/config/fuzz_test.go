package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/org/magpie-action/internal/usage"
)

func FuzzParse(f *testing.F) {
	f.Add(full(f))
	f.Add(aliasBomb("{<<: [%s]}"))
	for _, m := range slices.Concat(syntaxMistakes, valueMistakes) {
		f.Add(m.text)
	}
	message := regexp.MustCompile(`^m\.yaml:[1-9]\d*: \S`)
	f.Fuzz(func(t *testing.T, text string) {
		if salvaged := Salvage([]byte(text)); salvaged.File != nil {
			checkPromises(t, salvaged.File)
		}
		for _, parse := range []func(string, []byte) (*File, error){Parse, ParseFramework} {
			var lines []string
			switch file, err := parse("m.yaml", []byte(text)); {
			case err == nil:
				lines = file.Warnings
				checkPromises(t, file)
			case usage.Is(err):
				lines = strings.Split(err.Error(), "\n")
			default:
				t.Fatalf("not a usage error: %v", err)
			}
			for _, line := range lines {
				if !message.MatchString(line) || len(line) > 2000 || strings.ContainsFunc(line, unicode.IsControl) {
					t.Errorf("malformed message: %q", line)
				}
			}
		}
	})
}

// checkPromises holds a loaded file to what its users rely on.
func checkPromises(t *testing.T, f *File) {
	g := f.Gate
	if !(g.Threshold > 0 && g.FalseAlarmRate > 0 && g.FalseAlarmRate <= 0.5 && g.MaxPairs > 0 && g.MaxTime > 0) || g.OnRemoved == "" {
		t.Errorf("unusable gate: %+v", g)
	}
	if len(f.Lines) != len(f.Kernels) {
		t.Errorf("%d kernels have %d ids", len(f.Kernels), len(f.Lines))
	}
	for _, k := range f.Kernels {
		cells := len(k.Matrix.Cells())
		idle := len(k.Bench)+len(k.Testcase) == 0 && k.Serving == nil && !k.UsesRunner() && !k.CompileOnly()
		if k.ID == "" || strings.Contains(k.ID, "/") || k.Type == "" || idle ||
			cells < 1 || cells > maxCells || k.Timeout <= 0 || k.CompileTimeout <= 0 || k.Output.Validate() != nil {
			t.Errorf("unusable kernel: %+v", k)
		}
		for _, step := range slices.Concat(k.Compile, k.Testcase, k.Bench) {
			if (step.Shell == "") == (len(step.Argv) == 0) {
				t.Errorf("unusable step: %+v", step)
			}
		}
		for _, name := range k.Builds {
			if len(f.Builds[name].Command) == 0 {
				t.Errorf("build %q has no command", name)
			}
		}
		if changed := ChangedKeys(f, new(*f), k.ID); changed != nil {
			t.Errorf("kernel %q differs from itself in %v", k.ID, changed)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	many := func(n int) string {
		return "kernels:\n" + repeat(n, "- {id: k%d, type: cpu, paths: [src/**], bench_command: ./b $N, matrix: {N: [1, 2]}}", "\n")
	}
	fill := func(line string) string { return repeat(MaxSize/len(fmt.Sprintf(line, 1_000_000)), line, "\n") }
	for _, c := range []struct{ name, text string }{
		{"kernels=100", many(100)},
		{"kernels=1000", many(1000)},
		{"alias bomb", aliasBomb("[%s]")},
		{"1 MiB of unknown keys", fill("key%d: 1")},
		{"1 MiB with a syntax error", fill("key%d: 1") + "\n]"},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Parse("m.yaml", []byte(c.text))
			}
		})
	}
}
