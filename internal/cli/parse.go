package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/perf/benchunit"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/usage"
)

type parseOptions struct {
	files       []string
	format      string
	benchFormat string
	pattern     string
	kernel      string
	configFile  string
}

func newParseCommand() *cobra.Command {
	var o parseOptions
	cmd := &cobra.Command{
		Use:   "parse FILE...",
		Short: "Show what is read from a benchmark's output",
		Long: `Parse reads a benchmark's output as a comparison would, and shows each name,
metric and value, and which metrics gate. Where a metric's direction is unknown,
it shows the config to add. FILE may be - for standard input. Several files are
read as the output of one run. A program, library or object that holds GPU code
is read as bench_format: resources does.

It exits with 0 if it read a measurement, and otherwise with 2.

Formats: ` + strings.Join(harness.Formats(), ", "),
		Example: `  magpie parse results.json
  magpie parse libkernels.so
  ./bench | magpie parse - --kernel sgemm
  magpie parse log.txt --bench-pattern '(?P<name>\w+) took (?P<value>\S+) (?P<unit>\w+)'`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.files = args
			return o.run(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.format, "format", "text", "print in this `format`: text or json")
	f.StringVar(&o.benchFormat, "bench-format", "", "read the output as this `format`, in place of detecting it")
	f.StringVar(&o.pattern, "bench-pattern", "", "read the output with this `regex`, as bench_pattern does")
	f.StringVar(&o.kernel, "kernel", "", "read the output as the entry of the kernel with this `id` says")
	f.StringVarP(&o.configFile, "kernel-config", "k", "", "find that kernel in this `file`, in place of magpie.yaml")
	return cmd
}

func (o *parseOptions) run(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) error {
	if o.format = strings.ToLower(o.format); o.format != "text" && o.format != "json" {
		return usage.Errorf("--format is %q: use text or json, or name the input's format with --bench-format", o.format)
	}
	opts, err := o.readerOptions(ctx)
	if err != nil {
		return err
	}
	opts.KeepRepetitions = o.format == "json"
	res, err := o.read(stdin, opts)
	if res == nil || len(res.Measurements) == 0 {
		return usage.Errorf("%w", err)
	}
	if err != nil {
		// What was read is shown all the same, since it helps to write the config.
		defer fmt.Fprintln(stderr, "magpie: warning:", plain.Block(err.Error()))
	} else if hint := harness.DirectionHint(res.Measurements); hint != "" && o.format == "text" {
		defer fmt.Fprintf(stderr, "These metrics do not gate, and their direction is unknown. The kernel's entry can give it:\n%s\n", hint)
	}
	if o.format == "text" {
		describe := describeResult
		if res.Format == harness.Resources {
			describe = describeBuilt
		}
		_, err = io.WriteString(stdout, describe(res, terminalWidth(stdout)))
		return err
	}
	encoder := json.NewEncoder(stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(res)
}

// readerOptions lays the flags over the kernel's entry, if one was named.
func (o *parseOptions) readerOptions(ctx context.Context) (opts harness.Options, err error) {
	if o.kernel != "" || o.configFile != "" {
		if opts, err = o.kernelOptions(ctx); err != nil {
			return opts, err
		}
	}
	if o.pattern != "" {
		opts.Format, opts.Table, opts.Pattern = "", nil, o.pattern
	}
	opts.Format = cmp.Or(o.benchFormat, opts.Format)
	if err := opts.Validate(); err != nil {
		return opts, usage.Errorf("%w", err)
	}
	return opts, nil
}

func (o *parseOptions) kernelOptions(ctx context.Context) (harness.Options, error) {
	file, root, err := workingConfig(ctx, o.configFile)
	if err != nil {
		return harness.Options{}, err
	}
	if file == nil {
		return harness.Options{}, usage.Errorf("--kernel needs a config, and there is none of %s: name one with -k", strings.Join(config.Names, ", "))
	}
	var ids []string
	for _, k := range file.Kernels {
		if k.ID == o.kernel || o.kernel == "" && len(file.Kernels) == 1 {
			k.Output.Roots = []string{root}
			return k.Output, nil
		}
		ids = append(ids, k.ID)
	}
	return harness.Options{}, usage.Errorf("--kernel is %q: use one of the config's kernels (%s)", o.kernel, strings.Join(ids, ", "))
}

func (o *parseOptions) read(stdin io.Reader, opts harness.Options) (*harness.Result, error) {
	if len(o.files) > 1 && slices.Contains(o.files, "-") {
		return nil, usage.Errorf("give either - or files, not both")
	}
	if res, err := readBuilt(o.files, opts); res != nil || err != nil {
		return res, err
	}
	if info, err := os.Stat(o.files[0]); len(o.files) == 1 && err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		pipe, err := os.Open(o.files[0]) // from the shell's <(command)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		stdin = pipe
	} else if o.files[0] != "-" {
		return harness.ReadFiles(o.files, opts)
	}
	data, err := io.ReadAll(io.LimitReader(stdin, harness.MaxOutput+1))
	if err != nil {
		return nil, err
	}
	return harness.Read(data, opts)
}

func describeResult(res *harness.Result, width int) string {
	table := plain.Table{Width: width, Color: width > 0 && os.Getenv("NO_COLOR") == "", Columns: []plain.Column{
		{Title: "name", Shrink: true}, {Title: "metric", Shrink: true}, {Title: "value", Right: true}, {Title: "unit"},
		{Title: "better"}, {Title: "gates"}, {Title: "implementation", Optional: true},
	}}
	gating := 0
	for _, m := range res.Measurements {
		style, gates := plain.Dim, ""
		if m.Gates {
			style, gates, gating = "", "yes", gating+1
		}
		value, unit := scaledValue(m)
		table.Add(style, m.Name, m.Metric, value, unit, cmp.Or(string(m.Better), "unknown"), gates, m.Label)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Read as %s: %s, %d gating.\n\n%s", res.Format, plain.Count(len(res.Measurements), "measurement"), gating, &table)
	list := func(title string, rows []harness.Row) {
		if len(rows) > 0 {
			fmt.Fprintf(&out, "\n%s:\n", title)
		}
		for _, row := range rows {
			fmt.Fprintf(&out, "  %s\n", plain.Line(row.Name+": "+row.Reason))
		}
	}
	list("Failed", res.Failed)
	list("Skipped", res.Skipped)
	return out.String()
}

// scaledValue gives a time below a second the prefix that suits it.
func scaledValue(m harness.Measurement) (value, unit string) {
	if m.Unit == "s" && m.Value < 1 {
		scaler := benchunit.CommonScale([]float64{m.Value}, benchunit.Decimal)
		return strconv.FormatFloat(m.Value/scaler.Factor, 'g', 6, 64), scaler.Prefix + "s"
	}
	if m.Value >= 1e6 && m.Value < 1e15 {
		return strconv.FormatFloat(m.Value, 'f', 0, 64), m.Unit
	}
	return strconv.FormatFloat(m.Value, 'g', 6, 64), m.Unit
}
