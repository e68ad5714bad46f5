package profile

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/report"
)

// custom runs prof_command, and reads what it printed and what it left in its
// folder. Output in no known format is only kept.
func (j *Job) custom(ctx context.Context, found *findings) error {
	p := j.Program
	p.Env = p.Env.With(map[string]string{"MAGPIE_PROFILE_DIR": j.Dir})
	p.Transcript = j.transcript()
	p.TimeoutKey = "performance.timeout_seconds"
	p.Timeout = cmp.Or(j.Settings.Timeout, defaultTimeout)
	for _, step := range p.Command {
		if step.Shell != "" {
			j.commands = append(j.commands, step.Shell)
		} else {
			j.note(step.Argv)
		}
	}
	out, err := p.Run(ctx)
	if err != nil {
		return err
	}
	opts := harness.Options{KeepRepetitions: true}
	result, err := harness.Read(out.Stdout, opts)
	if err != nil && bytes.Contains(out.Stdout, []byte("==ERROR== ")) {
		return j.unreadable(err)
	}
	if files := filesIn(j.Dir, "**/*.{csv,json}"); len(files) > 0 {
		if written, _ := harness.ReadFiles(files, opts); written != nil {
			result = written
		}
	}
	switch {
	case result == nil:
	case result.Format == "ncu", result.Format == "rocprofv3":
		found.addLaunches(result, nil)
	default:
		for _, m := range result.Measurements {
			found.count(report.Counter{Name: strings.TrimPrefix(m.Name+"/"+m.Metric, "/"), Value: m.Value, Unit: m.Unit})
		}
	}
	return nil
}
