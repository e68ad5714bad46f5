package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/usage"
)

type validateOptions struct {
	files     []string
	framework string
	strict    bool
}

func newValidateCommand() *cobra.Command {
	var o validateOptions
	cmd := &cobra.Command{
		Use:   "validate [FILE...]",
		Short: "Check a config without running anything",
		Long: `Validate reports every problem in a config, each with its file and line, and
shows the kernels and the policy that it read. With no FILE it checks the
repository's magpie.yaml, and also warns of paths and folders that the working
tree lacks.

It exits with 0 for a config that can be used, and otherwise with 2.`,
		Example: `  magpie validate
  magpie validate --strict kernels/*.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.files = append(o.files, args...)
			return o.run(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	f.StringArrayVarP(&o.files, "kernel-config", "k", nil, "check this kernel `file`, the same as FILE")
	f.StringVarP(&o.framework, "config", "c", "", "check this `file` as AMD Magpie's framework file")
	f.BoolVar(&o.strict, "strict", false, "count warnings as problems")
	return cmd
}

func (o *validateOptions) run(ctx context.Context, stdout, stderr io.Writer) error {
	var status error
	check := func(name string, parse func(string, []byte) (*config.File, error)) {
		if err := o.check(name, parse, stdout, stderr); err != nil {
			// No prefix, so that editors can jump to each line.
			fmt.Fprintln(stderr, plain.Block(err.Error()))
			status = exitStatus(gate.ExitUsage)
		}
	}
	if o.framework != "" {
		check(o.framework, config.ParseFramework)
	}
	for _, name := range o.files {
		check(name, config.Parse)
	}
	if o.framework != "" || len(o.files) > 0 {
		return status
	}
	root, err := projectRoot(ctx)
	if err != nil {
		return err
	}
	names := findConfigs(root)
	if len(names) == 0 {
		return usage.Errorf("found none of %s: run 'magpie init' to write one, or name a file", strings.Join(config.Names, ", "))
	}
	check(names[0], func(name string, data []byte) (*config.File, error) {
		f, err := config.Parse(name, data)
		if err == nil {
			f.Warnings = append(f.Warnings, f.CheckTree(name, os.DirFS(root))...)
			for _, other := range names[1:] {
				f.Warnings = append(f.Warnings, fmt.Sprintf("%s:1: it is not read, because %s comes first: remove one of them", other, name))
			}
		}
		return f, err
	})
	return status
}

// findConfigs returns the configs under root, as paths from the current folder.
func findConfigs(root string) []string {
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here) // on failure the paths stay absolute
	var found []string
	for _, name := range config.Names {
		name = filepath.Join(root, name)
		if _, err := os.Lstat(name); err != nil {
			continue
		}
		if near, err := filepath.Rel(here, name); err == nil {
			name = near
		}
		found = append(found, name)
	}
	return found
}

func (o *validateOptions) check(name string, parse func(string, []byte) (*config.File, error), stdout, stderr io.Writer) error {
	data, err := config.ReadFile(name)
	if err != nil {
		return err
	}
	f, err := parse(name, data)
	if err != nil {
		return err
	}
	for _, warning := range f.Warnings {
		fmt.Fprintln(stderr, plain.Line(strings.Replace(warning, ": ", ": warning: ", 1)))
	}
	if o.strict && len(f.Warnings) > 0 {
		return errors.New(name + ": with --strict, a warning is a problem")
	}
	describeConfig(stdout, plain.Line(name), f)
	return nil
}

// describeConfig shows what was understood, so that a slip that is still valid
// can be seen.
func describeConfig(w io.Writer, name string, f *config.File) {
	summary := name + " is valid"
	if len(f.Warnings) > 0 {
		summary += ", with " + plain.Count(len(f.Warnings), "warning")
	}
	if len(f.Kernels) == 0 {
		fmt.Fprintln(w, summary+".")
		return
	}
	var counts []string
	kernels := len(slices.DeleteFunc(slices.Clone(f.Kernels), func(k config.Kernel) bool { return k.Serving != nil }))
	if kernels > 0 {
		counts = append(counts, plain.Count(kernels, "kernel"))
	}
	if n := len(f.Kernels) - kernels; n > 0 {
		counts = append(counts, plain.Count(n, "serving benchmark"))
	}
	fmt.Fprintf(w, "%s: %s, threshold %.6g%%.\n", summary, strings.Join(counts, ", "), 100*f.Gate.Threshold)
	for _, k := range f.Kernels {
		facts := []string{k.Type}
		if len(k.Matrix) > 0 {
			facts = append(facts, plain.Count(len(k.Matrix.Cells()), "matrix cell"))
		}
		switch {
		case k.Serving != nil:
			facts = []string{k.Serving.Framework + " server", plain.Count(len(k.Serving.Loads), "load")}
		case k.CompileOnly():
			facts = append(facts, "only compiled")
		case k.UsesRunner():
			facts = append(facts, "called by the Python runner")
		case len(k.Bench) == 0:
			facts = append(facts, "measures its testcase")
		case len(k.Testcase) == 0:
			facts = append(facts, "no testcase")
		}
		if len(k.Paths) == 0 {
			facts = append(facts, "no paths")
		}
		fmt.Fprintf(w, "  %s: %s\n", plain.Line(k.ID), strings.Join(facts, ", "))
	}
}
