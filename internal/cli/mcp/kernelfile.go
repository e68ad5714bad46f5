package mcp

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A kernelFile is the config file that is made from a call's arguments.
type kernelFile struct {
	Kernels     []kernelEntry `json:"kernels"`
	Performance backend       `json:"performance,omitzero"`
	Correctness backend       `json:"correctness,omitzero"`
}

type backend struct {
	Name string `json:"backend"`
}

type kernelEntry struct {
	ID      string   `json:"id,omitempty"`
	Type    string   `json:"type,omitempty"`
	Sources []string `json:"source_files"`
	kernelCommands
	Bench string `json:"bench_command,omitempty"`
}

type kernelCommands struct {
	WorkingDir string `json:"working_dir"`
	Compile    string `json:"compile_command,omitempty"`
	Testcase   string `json:"testcase_command,omitempty"`
}

// entry returns the entry of the kernel whose source is at path.
func (k kernelArgs) entry(id, path, dir, compile, testcase, bench string) (kernelEntry, error) {
	source, err := filepath.Abs(path)
	if info, statErr := os.Stat(source); err != nil || statErr != nil || info.IsDir() {
		here, _ := os.Getwd()
		return kernelEntry{}, fmt.Errorf("%q is not a file; relative paths start from %s", path, here)
	}
	commands := kernelCommands{WorkingDir: cmp.Or(dir, filepath.Dir(path)), Compile: compile, Testcase: testcase}
	return kernelEntry{ID: id, Type: k.Type, Sources: []string{source}, kernelCommands: commands, Bench: bench}, nil
}

// configure gives the subcommand a kernel file that holds the entries.
func (k kernelArgs) configure(c *call, sub *subcommand, entries ...kernelEntry) {
	c.warnIgnored("Accordo is not supported", "accordo_")
	if !k.CheckPerformance {
		c.warnIgnored("check_performance is false", "performance_backend", "bench_", "threshold")
		sub.args = append(sub.args, "--no-perf")
	}
	sub.configFlag = "--kernel-config"
	sub.config = kernelFile{Kernels: entries, Performance: backend{k.PerformanceBackend}, Correctness: backend{k.CorrectnessBackend}}
}

// kernelConfigs is the part of a result that repeats the kernels of the call.
type kernelConfigs struct {
	One      *amdConfig  `json:"kernel_config,omitzero"`
	Variants []amdConfig `json:"kernel_configs,omitzero"`
}

// An amdConfig is a kernel's entry, under the keys of AMD's results.
type amdConfig struct {
	ID      string   `json:"kernel_id,omitempty"`
	Type    string   `json:"kernel_type,omitempty"`
	Sources []string `json:"source_file_path"`
	kernelCommands
	IsBaseline *bool `json:"is_baseline,omitzero"` // set for a variant
}

func (e kernelEntry) amdConfig() amdConfig {
	return amdConfig{ID: e.ID, Type: strings.ToUpper(e.Type), Sources: e.Sources, kernelCommands: e.kernelCommands}
}
