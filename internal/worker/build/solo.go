package build

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// A Solo is a kernel that has a builder to itself, in a folder that other kernels
// use too. Nothing is reused from earlier runs.
type Solo struct {
	Builder *Builder
	Entry   *side.Entry
	// Runs lists the kernel's testcases and benchmarks.
	Runs []*program.Program
	// Results is the folder for the task's logs, which are no build's product.
	Results string
	// Done holds the shared builds that have run, by recipe. All the kernels of
	// the folder have the same map.
	Done map[string]*Job

	// Fault is why the kernel did not build, or nil.
	Fault *program.Fault
}

// Needed reports whether the kernel has anything to build.
func (s *Solo) Needed() bool { return len(s.Builder.jobs()) > 0 }

// Build runs the kernel's jobs in order, and sets s.Fault.
func (s *Solo) Build(ctx context.Context) error {
	b := s.Builder
	for _, j := range b.jobs() {
		if err := s.run(ctx, j); err != nil {
			return err
		}
		if s.Fault = j.fault; s.Fault != nil {
			return nil
		}
	}
	failOverwritten(b.own)
	failSkipped(b.own)
	if s.Fault = b.own.Result().Fault; s.Fault != nil {
		s.Fault.Reason = b.Side.Relative(s.Fault.Reason)
	}
	return nil
}

func (s *Solo) run(ctx context.Context, j *Job) error {
	if first := s.Done[j.recipe]; first != nil {
		j.fault = first.fault
		return nil
	}
	if j.Shared() {
		s.Done[j.recipe] = j
	}
	j.watch = append(namedBy(j.Program), s.runFiles()...)
	err := s.Builder.run(ctx, j)
	maps.DeleteFunc(j.wrote, func(name string, _ workspace.Product) bool {
		return s.Results != "" && strings.HasPrefix(s.Builder.Side.Dir.Abs(name), s.Results+string(os.PathSeparator))
	})
	return err
}

// runFiles returns the paths that the kernel's testcases and benchmarks name.
func (s *Solo) runFiles() (paths []string) {
	for _, p := range s.Runs {
		paths = append(paths, namedBy(p)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// namedBy returns the files that the words of a command may stand for.
func namedBy(p *program.Program) (paths []string) {
	for _, word := range program.PathWords(p.Command, p.Env) {
		if word = strings.TrimPrefix(word, "-o"); !filepath.IsAbs(word) {
			word = filepath.Join(p.Dir, word)
		}
		if info, err := os.Stat(word); err != nil || info.Mode().IsRegular() {
			paths = append(paths, filepath.Clean(word))
		}
	}
	return paths
}
