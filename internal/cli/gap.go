package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/org/magpie-action/internal/gate"
	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/read/trace"
	"github.com/org/magpie-action/internal/usage"
)

// gapOptions holds the flags of benchmark --trace-dir, which reads traces that
// are already there and starts no server.
type gapOptions struct {
	flags        *pflag.FlagSet
	dir, baseDir string
	options      trace.Options
	noRankCSV    bool
}

func (g *gapOptions) addFlags(cmd *cobra.Command) {
	g.options = trace.DefaultOptions()
	o, f := &g.options, pflag.NewFlagSet("", pflag.ContinueOnError)
	f.StringVar(&g.dir, "trace-dir", "", "run nothing, and list the top kernels of the profiler traces in this `folder` or workspace")
	f.StringVar(&g.baseDir, "base-trace-dir", "", "with --trace-dir: also list the kernels whose time moved since the traces in this `folder`")
	f.IntVar(&o.TopK, "top-k", o.TopK, "with --trace-dir: the `number` of kernels to list")
	f.Float64Var(&o.StartPct, "start-pct", o.StartPct, "with --trace-dir: leave out what ends before this `percentage` of a trace")
	f.Float64Var(&o.EndPct, "end-pct", o.EndPct, "with --trace-dir: leave out what starts after this `percentage` of a trace")
	f.Float64Var(&o.MinDuration, "min-duration-us", 0, "with --trace-dir: leave out events shorter than so many `microseconds`")
	f.BoolVar(&g.noRankCSV, "no-rank-csv", false, "with --trace-dir: write no CSV file for each rank")
	f.Bool("find-kernel-sources", false, "has no effect: kernels' sources are not looked up")
	addWordsFlag(f, &o.Categories, "categories", "with --trace-dir: count events whose category has one of these words, or all with no word")
	addWordsFlag(f, &o.Ignore, "ignore-categories", "with --trace-dir: leave out events whose category has one of these words")
	addWordsFlag(f, new([]string), "kernel-source-repos", "has no effect: kernels' sources are not looked up")
	g.flags = f
	cmd.Flags().AddFlagSet(f)
}

// A wordsFlag takes all the words up to the next flag, as in Python's argparse.
// pflag leaves those among the arguments, where [gapOptions.fold] finds them.
type wordsFlag struct {
	words *[]string
	given bool
}

// noWord is what pflag sets a wordsFlag to, and shows in the help.
const noWord = "WORD ..."

func addWordsFlag(f *pflag.FlagSet, words *[]string, name, help string) {
	f.VarPF(&wordsFlag{words: words}, name, "", help).NoOptDefVal = noWord
}

func (w *wordsFlag) Type() string   { return "" }
func (w *wordsFlag) String() string { return strings.Join(*w.words, " ") }

func (w *wordsFlag) Set(value string) error {
	if !w.given {
		*w.words, w.given = []string{}, true
	}
	if value != noWord {
		*w.words = append(*w.words, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)
	}
	return nil
}

// fold gives each [wordsFlag] the words that follow it on the command line, and
// returns the arguments that are left. Call it once, before counting them.
func (g *gapOptions) fold(cmd *cobra.Command) (args []string) {
	// Both have passed already, on the way here.
	_, line, _ := arrange(cmd.Root(), os.Args[1:])
	groups, _, _ := spell(cmd.Flags(), line[1:], false)
	var open *wordsFlag
	for _, group := range groups {
		switch word := group[0]; {
		case word == "--":
			args = append(args, group[1:]...)
		case strings.HasPrefix(word, "-"):
			open = nil
			if flag := g.flags.Lookup(strings.TrimPrefix(word, "--")); flag != nil {
				open, _ = flag.Value.(*wordsFlag)
			}
		case open != nil:
			_ = open.Set(word)
		default:
			args = append(args, word)
		}
	}
	return args
}

// wanted reports whether any of the flags was given.
func (g *gapOptions) wanted() (given bool) {
	g.flags.VisitAll(func(f *pflag.Flag) { given = given || f.Changed })
	return given
}

// check refuses what would otherwise be ignored.
func (g *gapOptions) check(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		own := g.flags.Lookup(f.Name) != nil
		switch {
		case own && g.dir == "":
			err = usage.Errorf("--%s needs a folder of traces, from --trace-dir; a benchmark's own traces are set under gap_analysis in its file", f.Name)
		case !own && g.dir != "" && !slices.Contains([]string{"format", "output-dir"}, f.Name) && globalFlags(cmd.Root()).Lookup(f.Name) == nil:
			err = usage.Errorf("--%s does not go with --trace-dir, which runs no benchmark", f.Name)
		}
	})
	return err
}

func (g *gapOptions) run(cmd *cobra.Command, format string) error {
	asJSON, err := wantsJSON(format)
	if err = cmp.Or(err, g.check(cmd)); err != nil {
		return err
	}
	stderr := cmd.ErrOrStderr()
	for _, name := range []string{"find-kernel-sources", "kernel-source-repos"} {
		if g.flags.Changed(name) {
			fmt.Fprintf(stderr, "warning: --%s has no effect: looking up kernels' sources is left out of this Magpie\n", name)
		}
	}
	for _, name := range []string{"environment", "docker-image", "config"} {
		if cmd.Flags().Changed(name) {
			fmt.Fprintf(stderr, "warning: --%s has no effect: traces are read here, by the flags alone\n", name)
		}
	}
	result, err := trace.Compare(cmd.Context(), g.baseDir, g.dir, g.options)
	switch {
	case usage.Is(err) || errors.Is(err, context.Canceled):
		return err
	case err != nil:
		fmt.Fprintln(stderr, "magpie:", plain.Block(err.Error()))
		return exitStatus(gate.ExitBlocked)
	}
	out, _ := cmd.Flags().GetString("output-dir")
	if err := result.WriteCSV(filepath.Join(cmp.Or(out, "results"), "gap_analysis"), result.NumRanks > 1 && !g.noRankCSV); err != nil {
		return usage.Errorf("--output-dir: %w", err)
	}
	if asJSON {
		err = writeJSON(cmd.OutOrStdout(), result)
	} else {
		_, err = io.WriteString(cmd.OutOrStdout(), gapText(result, terminalWidth(cmd.OutOrStdout())))
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
	for _, problem := range result.Errors {
		fmt.Fprintln(stderr, "magpie: left out", plain.Line(problem))
		err = cmp.Or(err, error(exitStatus(gate.ExitBlocked)))
	}
	return err
}

// nameColumns keeps a kernel's template arguments from swamping a log.
const nameColumns = 100

func gapText(r trace.Comparison, width int) string {
	us := func(t float64) string { return strconv.FormatFloat(t, 'f', 2, 64) }
	name := func(s string) string { return plain.Shorten(plain.Line(s), nameColumns) }
	newTable := func(titles ...string) *plain.Table {
		t := &plain.Table{Width: width, Columns: []plain.Column{{Title: "Name", Shrink: true}}}
		for _, title := range titles {
			t.Columns = append(t.Columns, plain.Column{Title: title, Right: true})
		}
		return t
	}

	var b strings.Builder
	o := r.Config
	fmt.Fprintf(&b, "Gap analysis (%v%%-%v%% window)\nRanks analyzed: %d\n", o.StartPct, o.EndPct, r.NumRanks)
	fmt.Fprintf(&b, "Categories: %s\n", cmp.Or(strings.Join(o.Categories, ", "), "all"))
	fmt.Fprintf(&b, "Ignore: %s\nTotal duration: %s us\n", cmp.Or(strings.Join(o.Ignore, ", "), "none"), us(r.Total))
	top := newTable("Calls", "Self CUDA (us)", "Avg (us)", "% Total")
	for _, k := range r.Top {
		top.Add("", name(k.Name), strconv.Itoa(k.Calls), us(k.Total), us(k.Avg), us(k.Percent)+"%")
	}
	fmt.Fprintf(&b, "\n%s", top)

	moved := newTable("Base (us)", "Head (us)", "Moved (us)", "Change", "Calls")
	for _, m := range r.Moved {
		moved.Add("", name(m.Name), us(m.Base), us(m.Head), fmt.Sprintf("%+.2f", m.Head-m.Base), m.Change(), fmt.Sprint(m.BaseCalls, " → ", m.HeadCalls))
	}
	if len(r.Moved) > 0 {
		fmt.Fprintf(&b, "\nMoved most, from base's total of %s us (one trace a side, so small moves may be noise):\n\n%s", us(*r.BaseTotal), moved)
	} else if r.BaseTotal != nil {
		b.WriteString("\nNo kernel's time differs from base's.\n")
	}
	fmt.Fprintf(&b, "\nOutput: %s\n", r.OutputDir)
	return b.String()
}
