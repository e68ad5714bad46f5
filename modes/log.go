package modes

import (
	"fmt"
	"strings"

	"github.com/org/magpie-action/internal/plain"
	"github.com/org/magpie-action/internal/sampler"
	"github.com/org/magpie-action/internal/worker/program"
)

// maxLog bounds each side's log of one kernel.
const maxLog = 16 << 10

// logOf returns the last lines of each command that a side ran for the kernel.
func (r *run) logOf(k *kernel, which sampler.Side) string {
	var log strings.Builder
	seen := map[*program.Program]bool{}
	add := func(p *program.Program, name string) {
		if p == nil || seen[p] || log.Len() > maxLog {
			return
		}
		seen[p] = true
		if text := p.Log(); text != "" {
			fmt.Fprintf(&log, "$ %s\n%s\n", strings.TrimSpace(p.Key+" "+name), text)
		}
	}
	for _, j := range k.jobs[which] {
		add(j.program, "")
	}
	for _, c := range k.commands {
		if h := c.halves[which]; h != nil {
			if h.check != nil {
				add(h.check.program, h.check.name)
			}
			add(h.bench, c.name)
		}
	}
	if s := r.serving.of(k, which); s != nil && s.Log() != "" {
		fmt.Fprintf(&log, "$ the server\n%s\n", s.Log())
	}
	return plain.Truncate(r.sides[which].relative(log.String()), maxLog)
}
