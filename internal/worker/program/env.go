package program

import "github.com/org/magpie-action/internal/environ"

// SetEnv replaces the environment for later runs. Assigning to Env would not
// reach a step that has run.
func (p *Program) SetEnv(env environ.Env) { p.Env, p.specs = env, nil }
