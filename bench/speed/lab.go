package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/org/magpie-action/internal/testkit"
	"github.com/org/magpie-action/report"
)

// A lab is a scratch repository with a cache of its own. Its methods panic on
// failure, so that the folder is still removed.
type lab struct {
	top, repo string
}

func inLab(f func(*lab) []row) []row {
	top := must(os.MkdirTemp("", "magpie-bench-"))
	defer os.RemoveAll(top)
	l := &lab{top: top, repo: filepath.Join(top, "repo")}
	check(os.Mkdir(l.repo, 0o755))
	l.run("git", "init", "--quiet", "--initial-branch=main")
	l.run("git", "config", "gc.auto", "0")
	return f(l)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

var magpie = filepath.Join(testkit.Root(), "bin", "magpie")

func (l *lab) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = l.repo
	cmd.Env = slices.Concat(os.Environ(), testkit.GitEnv, []string{"MAGPIE_CACHE_DIR=" + filepath.Join(l.top, "cache")})
	return cmd
}

// run returns a program's output and how long it took. Magpie may block.
func (l *lab) run(name string, args ...string) ([]byte, time.Duration) {
	cmd := l.command(name, args...)
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if name == magpie && exit.ExitCode() == 1 {
			return out, took
		}
		err = fmt.Errorf("%v: %w\n%s", cmd.Args, err, exit.Stderr)
	}
	check(err)
	return out, took
}

func (l *lab) compare(args ...string) (*report.Report, time.Duration) {
	out, took := l.run(magpie, append([]string{"compare", "--base", "main", "--format", "json"}, args...)...)
	return must(report.Read(bytes.NewReader(out))), took
}

func (l *lab) write(name, content string) {
	path := filepath.Join(l.repo, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
}

func (l *lab) commit() {
	l.run("git", "add", "--all")
	l.run("git", "commit", "--quiet", "--message=change")
}

// demo makes the repository of make demo, with the change on the branch tune.
func (l *lab) demo() {
	examples := filepath.Join(testkit.Root(), "examples")
	check(os.CopyFS(l.repo, os.DirFS(filepath.Join(examples, "cpu-kernels"))))
	l.commit()
	l.run("git", "switch", "--quiet", "--create", "tune")
	l.run("git", "apply", filepath.Join(examples, "cpu-kernels.patch"))
	l.commit()
}

// sideBySide takes two timings in turn, and returns the median of each in seconds.
func sideBySide(rounds int, a, b func() time.Duration) (float64, float64) {
	var as, bs []time.Duration
	for range rounds {
		as, bs = append(as, a()), append(bs, b())
	}
	slices.Sort(as)
	slices.Sort(bs)
	return as[rounds/2].Seconds(), bs[rounds/2].Seconds()
}

// timing returns a function that times one run of a program.
func (l *lab) timing(name string, args ...string) func() time.Duration {
	return func() time.Duration {
		_, took := l.run(name, args...)
		return took
	}
}
