// Package scaffold writes a repository's first magpie.yaml and workflow.
//
// [Detect] reads the repository's files, and runs none of them, to guess at its
// kernels; each build system or harness has a file here. [Plan.Write] then
// creates whichever of the two files the repository lacks.
package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
)

// maxKernels keeps a first config short enough to read, and its first run short.
const maxKernels = 20

// A Plan is the config that a repository seems to need.
type Plan struct {
	Kernels []Kernel
	// Omitted counts the kernels that were found and left out.
	Omitted int

	builds []build
	// example is shown in comments when no kernel was found.
	example Kernel
}

// A Kernel is one entry of the config.
type Kernel struct {
	ID string
	// Origin says what was found, such as "Go benchmarks in sum".
	Origin string

	kind, dir, build         string
	paths                    []string
	compile, testcase, bench string
	output                   string
	wall                     bool // no reader is known to fit bench's output
	pythonPath               string
	hint                     string // one more line of comment

	onRunner bool   // needs tools that the action's container lacks
	install  string // the workflow's steps that add what the runner lacks too
}

type build struct {
	name, dir, command string
	venv               bool
}

// Detect looks through the repository at root.
func Detect(ctx context.Context, root string) (*Plan, error) {
	r, err := openRepo(ctx, root)
	if err != nil {
		return nil, err
	}
	p := &Plan{}
	// A later detector leaves alone the folders that an earlier one claimed.
	for _, detect := range []func(*repo, *Plan){detectGo, detectCMake, detectPython, detectMake, detectGPUSources} {
		detect(r, p)
	}
	if len(p.Kernels) == 0 {
		detectPytest(r, p)
	}
	p.example = exampleFor(r)
	return p, nil
}

func (p *Plan) add(k Kernel) {
	if len(p.Kernels) == maxKernels {
		p.Omitted++
		return
	}
	k.ID = unique(k.ID, func(id string) bool {
		return slices.ContainsFunc(p.Kernels, func(k Kernel) bool { return k.ID == id })
	})
	p.Kernels = append(p.Kernels, k)
}

// addBuild returns the name under which b was added.
func (p *Plan) addBuild(b build) string {
	b.name = unique(b.name, func(name string) bool {
		return slices.ContainsFunc(p.builds, func(b build) bool { return b.name == name })
	})
	p.builds = append(p.builds, b)
	return b.name
}

func unique(name string, taken func(string) bool) string {
	name = plain(name)
	free := name
	for n := 2; taken(free); n++ {
		free = fmt.Sprintf("%s-%d", name, n)
	}
	return free
}

// plain reduces text to a name that needs no quoting anywhere.
func plain(text string) string {
	name := strings.Trim(strings.Map(func(r rune) rune {
		if r == '_' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '-'
	}, text), "-")
	if name == "" {
		return "kernel"
	}
	return name[max(0, len(name)-80):]
}

// An Outcome says what became of one file.
type Outcome struct {
	Path string // from the repository's root
	// Created is false when the repository had such a file, which is untouched.
	Created bool
	Config  bool // the config, as against the workflow
}

// Write creates the config and the workflow under root, each unless the
// repository has one already.
func (p *Plan) Write(root string) ([]Outcome, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	conf, err := create(dir, config.Names, p.Config())
	if err != nil {
		return nil, err
	}
	conf.Config = true
	flow, err := create(dir, workflowNames(dir.FS()), p.Workflow())
	if err != nil {
		return []Outcome{conf}, err
	}
	return []Outcome{conf, flow}, nil
}

// workflowNames returns where the workflow goes, then the files that would
// make it a second one.
func workflowNames(root fs.FS) []string {
	names := []string{".github/workflows/magpie.yml", ".github/workflows/magpie.yaml"}
	others, _ := fs.Glob(root, ".github/workflows/*.y*ml") // the pattern is valid
	for _, name := range others {
		if data, err := fs.ReadFile(root, name); err == nil && matches(`(?m)^[^#\n]*uses:.*/magpie-action[@/]`, string(data)) {
			names = append(names, name)
		}
	}
	return names
}

// create writes the first of names, unless any of them exists.
func create(dir *os.Root, names []string, content string) (Outcome, error) {
	for _, name := range names {
		if _, err := dir.Lstat(name); err == nil {
			return Outcome{Path: name}, nil
		}
	}
	name := names[0]
	if err := dir.MkdirAll(path.Dir(name), 0o777); err != nil {
		return Outcome{}, fmt.Errorf("cannot write %s: %w", name, err)
	}
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return Outcome{}, fmt.Errorf("cannot write %s: %w", name, err)
	}
	_, err = f.WriteString(content)
	if err = errors.Join(err, f.Close()); err != nil {
		// Half a file would never be replaced.
		return Outcome{}, fmt.Errorf("cannot write %s: %w", name, errors.Join(err, dir.Remove(name)))
	}
	return Outcome{Path: name, Created: true}, nil
}
