package doctor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate/place"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/report"
)

// roundTrip has a worker compare a kernel with itself, and look for the tools
// that the config's commands start with.
func (d *Doctor) roundTrip(ctx context.Context, pool place.Pool, task *worker.Task) {
	start := time.Now()
	exec, err := executor.New(pool.Options)
	var rep *report.Report
	probing, giveUp := context.WithCancel(ctx)
	defer giveUp()
	if err == nil {
		rep, err = exec.Execute(probing, task, probeTree{}, func(e worker.Event) {
			if e.Stage == worker.StageWait && pool.Options.Ray == nil {
				d.record("round trip", Warning, "%s: waiting up to %v", e.Text, d.Patience)
				time.AfterFunc(d.Patience, giveUp)
			}
		})
	}
	if ctx.Err() != nil {
		return
	}
	if probing.Err() != nil {
		err = fmt.Errorf("this machine was still busy after %v: try again later, or with a longer --wait", d.Patience)
	}
	if err != nil {
		d.record("round trip", Failed, "%v", err)
		return
	}
	var missing []string
	for _, c := range rep.Cases {
		if c.Verdict != report.OK {
			d.record("round trip", Failed, "a trivial kernel was %s, %s %s: see that the worker's cache folder can be written and allows programs to run", c.Verdict, c.Reason, c.Log)
			return
		}
		if tool, ok := strings.CutPrefix(c.Name, lacksPrefix); ok {
			missing = append(missing, tool)
		}
	}
	n := rep.Nodes[0]
	d.record("round trip", OK, "a kernel ran on %s (%s) in %.1f s", n.Host, cmp.Or(strings.Join(n.GPUs, ", "), n.CPU, n.Platform), time.Since(start).Seconds())
	for _, w := range rep.Warnings {
		d.record("round trip", Warning, "%s", w)
	}
	if task.Kernels[0].Base.OnGPU() {
		d.gpus(n)
	}
	if len(missing) > 0 {
		d.record("tools", Warning, "the config runs %s, which %s lacks on its PATH: install that there, unless a build does", strings.Join(missing, ", "), n.Host)
	} else if tools := toolsOf(d.File); len(tools) > 0 {
		d.record("tools", OK, "%s", strings.Join(tools, ", "))
	}
}

// gpus reports what the worker saw of its GPUs.
func (d *Doctor) gpus(n report.Node) {
	for _, g := range n.Devices {
		d.record("gpu", OK, "%d is %s (%s), with driver %s", g.Index, g.Model, cmp.Or(g.Arch, "architecture unknown"), cmp.Or(g.Driver, "unknown"))
	}
	if len(n.Devices) == 0 {
		d.record("gpu", Warning, "the config has GPU kernels, but nvidia-smi, amd-smi and rocm-smi show none to a worker on %s: "+
			"see that one of them is on its PATH and works, or check such kernels with bench_format: resources", n.Host)
	}
}

// lacksPrefix starts the name of the case that stands for a missing tool.
const lacksPrefix = "lacks "

// probeTask returns a task of trivial kernels that needs the same kind of node as
// the file's kernels. Its second kernel prints a row for each tool that the node lacks.
func probeTask(f *config.File) *worker.Task {
	probe := config.Kernel{ID: "probe", Type: "cpu", Bench: config.Command{{Shell: "./probe"}}, Timeout: time.Minute}
	for _, k := range f.Kernels {
		probe.CPUs = max(probe.CPUs, k.CPUs)
		if k.OnGPU() {
			probe.Type = k.Type
		}
	}
	tools := probe
	tools.ID = "tools"
	tools.Bench = config.Command{{Shell: fmt.Sprintf(
		`printf '[{"name": "any", "unit": "s", "value": 1}'
		for t in %s; do command -v $t >/dev/null || printf ', {"name": "%s%%s", "unit": "s", "value": 1}' $t; done
		echo ']'`, strings.Join(toolsOf(f), " "), lacksPrefix)}}
	side := worker.Side{Tree: "probe"}
	return &worker.Task{
		Mode: worker.Compare, Project: "magpie doctor", Base: side, Head: side, Gate: config.DefaultGate(), PassEnv: f.PassEnv,
		Kernels: []worker.Kernel{{Base: probe, Head: &probe}, {Base: tools, Head: &tools}},
	}
}

// toolsOf lists the programs that the file's commands look for on the worker's PATH.
func toolsOf(f *config.File) []string {
	name := regexp.MustCompile(`^\s*([A-Za-z][\w.+-]*)(\s|$)`)
	var tools []string
	add := func(env map[string]string, commands ...config.Command) {
		if _, own := env["PATH"]; own {
			return
		}
		for _, step := range slices.Concat(commands...) {
			if m := name.FindStringSubmatch(step.Shell + strings.Join(step.Argv, " ")); m != nil {
				tools = append(tools, m[1])
			}
		}
	}
	for _, b := range f.Builds {
		if b.Venv {
			tools = append(tools, "python3")
		} else {
			add(b.Env, b.Command)
		}
	}
	for _, k := range f.Kernels {
		if k = f.Inherit(k); k.CompilesByDefault() {
			add(k.Env, config.Command{{Argv: []string{k.Compiler()}}})
		}
		if k.CompileOnly() {
			k.Testcase, k.Bench = nil, nil
		}
		if !k.UsesVenv(f.Builds) {
			add(k.Env, k.Compile, k.Testcase, k.Bench)
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// probeTree holds one script, which prints a set time.
type probeTree struct{}

const probeScript = "#!/bin/sh\necho '[{\"unit\": \"ms\", \"value\": 1}]'\n"

func (probeTree) Files(context.Context, string) ([]tree.File, error) {
	return []tree.File{{Path: "probe", Mode: tree.Executable, Blob: fmt.Sprintf("%x", sha256.Sum256([]byte(probeScript))), Size: int64(len(probeScript))}}, nil
}

func (probeTree) Read(_ context.Context, files []tree.File, each func(tree.File, io.Reader) error) error {
	for _, f := range files {
		if err := each(f, strings.NewReader(probeScript)); err != nil {
			return err
		}
	}
	return nil
}
