package modes

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/python"
	"github.com/org/magpie-action/report"
)

// An exam holds one program of each side to the same outputs. It goes in rounds:
// each side runs once with a seed that neither has seen, and the second to run
// has the two answers compared. So every timed pair is checked too.
type exam struct {
	name       string // of the cell, or the part of it that a testcase depends on
	key        string // with the round, makes the seed
	candidates [2]*candidate

	round   int
	sat     [2]bool
	answers [2]answer

	// wrote and compared hold the ids of the outputs that have got so far.
	wrote    [2]map[int]bool
	compared map[int]bool
	// noise holds how far base has been seen to differ from itself, by tensor.
	noise map[tensorKey]float64
	// digests counts base's answers by their content.
	digests map[string]int

	// fault is why head is wrong, and doubt why that cannot be told.
	fault    *program.Fault
	mismatch *report.Mismatch
	doubt    string
}

// A candidate is one side's program in an exam.
type candidate struct {
	exam    *exam
	which   sampler.Side
	side    *side
	program *program.Program
	env     environ.Env // the program's, without a seed
	answers *config.Answers
	outputs []*output
	inPlace bool
}

// enter makes prog this side's candidate in the exam for a cell. The stage is
// "check" or "bench".
func (p *planner) enter(stage string, cell []config.Binding, prog *program.Program, more ...*output) (*candidate, error) {
	key := stage + " " + cellKey(cell)
	e := p.kernel.exams[key]
	if e == nil {
		e = &exam{
			name: cellName(cell), key: fmt.Sprint(p.run.task.Seed, " ", p.kernel.Base.ID, " ", p.kernel.Head.ID, " ", key),
			wrote: [2]map[int]bool{{}, {}}, compared: map[int]bool{}, noise: map[tensorKey]float64{}, digests: map[string]int{},
		}
		if p.kernel.exams == nil {
			p.kernel.exams = map[string]*exam{}
		}
		p.kernel.exams[key] = e
	}
	c := &candidate{
		exam: e, which: p.which, side: p.side, program: prog, env: prog.Env,
		answers: &p.entry.Answers, inPlace: p.run.task.InPlace,
	}
	e.candidates[p.which] = c
	prog.SetEnv(c.seeded())
	if !c.answers.Compares() {
		return c, nil
	}
	c.outputs = more
	for i, o := range c.answers.Outputs {
		pattern, err := p.side.locate("outputs", o.Path, prog.Dir, c.env)
		if err != nil {
			return nil, err
		}
		c.outputs = append(c.outputs, &output{Output: o, id: i, pattern: pattern})
	}
	return c, nil
}

// seed is the round's. It fits every generator's signed 32 bits, is never the
// zero that some take for no seed, and does not give the next round's away.
func (e *exam) seed() int64 {
	sum := sha256.Sum256(fmt.Append(nil, e.key, " ", e.round))
	return 1 + int64(binary.BigEndian.Uint64(sum[:])%(1<<31-2))
}

// seeded returns the environment for this round.
func (c *candidate) seeded() environ.Env {
	seed := environ.Env{python.SeedVar: strconv.FormatInt(c.exam.seed(), 10)}
	env := environ.Env{}
	for name, value := range c.env {
		env[name] = seed.Expand(value)
	}
	return env.With(seed)
}

// idle reports whether there is nothing to compare, so that one seed will do.
func (e *exam) idle() bool {
	for _, c := range e.candidates {
		if c != nil && len(c.outputs) > 0 {
			return false
		}
	}
	return true
}

// run runs the program. A wrong answer is no error, since it may be base's run
// that brings it to light: it is left in the exam's fault.
func (c *candidate) run(ctx context.Context) (program.Output, error) {
	e := c.exam
	if e.idle() {
		return c.program.Run(ctx)
	}
	if e.sat[c.which] {
		e.nextRound()
	}
	out, a, err := c.sit(ctx)
	if err != nil {
		return out, err
	}
	e.sat[c.which], e.answers[c.which] = true, a
	for _, f := range a {
		e.wrote[c.which][f.id] = true
	}
	if e.sat[base] && e.sat[head] {
		err = e.mark(ctx)
		e.nextRound()
	}
	return out, err
}

// sit runs the program with the round's seed, and takes its outputs.
func (c *candidate) sit(ctx context.Context) (program.Output, answer, error) {
	kept, err := c.clear()
	if err != nil {
		return program.Output{}, nil, err
	}
	env := c.seeded()
	if len(c.outputs) > 0 && c.outputs[0].id == runnerOutput {
		// A profiler that runs the program later is to leave no file.
		defer c.program.SetEnv(env)
		env = env.With(map[string]string{python.AnswerVar: c.outputs[0].pattern})
	}
	c.program.SetEnv(env)
	out, failure := c.program.Run(ctx)
	a, err := c.collect(kept)
	if failure != nil {
		a.close()
		return out, nil, failure
	}
	return out, a, err
}

func (e *exam) nextRound() {
	for _, a := range e.answers {
		a.close()
	}
	e.round, e.sat, e.answers = e.round+1, [2]bool{}, [2]answer{}
}
