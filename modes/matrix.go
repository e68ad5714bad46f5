package modes

import (
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
)

// cellName writes a cell of a matrix as it appears in a case's name.
func cellName(cell []config.Binding) string {
	parts := make([]string, len(cell))
	for i, b := range cell {
		parts[i] = b.Name + "=" + b.Value
	}
	return strings.Join(parts, ",")
}

// cellKey identifies a cell whatever the order of the axes.
func cellKey(cell []config.Binding) string {
	return cellName(slices.SortedFunc(slices.Values(cell), func(a, b config.Binding) int {
		return strings.Compare(a.Name, b.Name)
	}))
}

// narrow returns the part of a cell that texts mention, directly or through
// the variables in env. A build or a test runs once for each such part.
func narrow(cell []config.Binding, env map[string]string, texts []string) []config.Binding {
	if len(cell) == 0 {
		return nil
	}
	used := map[string]bool{}
	for queue := slices.Clone(texts); len(queue) > 0; queue = queue[1:] {
		for _, name := range environ.Mentions(queue[0]) {
			if !used[name] {
				used[name] = true
				queue = append(queue, env[name])
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(cell), func(b config.Binding) bool { return !used[b.Name] })
}

// words returns all the text of a command.
func words(c config.Command) []string {
	var texts []string
	for _, step := range c {
		if step.Shell != "" {
			texts = append(texts, step.Shell)
		}
		texts = append(texts, step.Argv...)
	}
	return texts
}

// joinName joins the parts of a name with slashes, leaving out empty ones.
func joinName(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "/" + second
}
