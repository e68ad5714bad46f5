package workspace

import _ "embed"

//go:embed make_venv.py
var makeVenv string

// VenvCommand returns the argv that makes the side's Python environment.
func (d *Dir) VenvCommand() []string {
	return []string{"python3", "-c", makeVenv, d.Venv()}
}
