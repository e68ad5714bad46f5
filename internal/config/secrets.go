package config

import (
	"strings"

	"github.com/org/magpie-action/internal/environ"
)

// WithoutSecrets returns the text that f was parsed from, with a word in place of each
// secret that its env blocks hold. It is for a copy that is kept with a report.
func (f *File) WithoutSecrets(text []byte) []byte {
	var blocks []environ.Env
	for _, k := range f.Kernels {
		blocks = append(blocks, k.Env)
	}
	for _, b := range f.Builds {
		blocks = append(blocks, b.Env)
	}
	for _, t := range f.Targets {
		blocks = append(blocks, t.Env)
	}
	if f.Ray != nil {
		blocks = append(blocks, f.Ray.EnvVars)
	}
	masked := string(text)
	for _, block := range blocks {
		for _, secret := range block.Secrets(nil) {
			masked = strings.ReplaceAll(masked, secret, "MASKED") // YAML would take *** for an alias
		}
	}
	return []byte(masked)
}
