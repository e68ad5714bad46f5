package scaffold

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

const configHead = `# Magpie builds, checks and measures these kernels on a pull request and on its base.
# "magpie validate" checks this file, and "magpie compare --all" tries it out.
# yaml-language-server: $schema=https://raw.githubusercontent.com/org/magpie-action/v1/docs/magpie.schema.json
`

const configTail = `
# The policy, which is read from the branch that a pull request targets.
gate:
  threshold: 5% # a slowdown of this much or more blocks the merge
  # on_inconclusive: fail # also block when time runs out before the answer is known
  # rules:
  #   - {match: "%s*", threshold: 10%, min_delta: 2us}
`

// Config returns the text of magpie.yaml.
func (p *Plan) Config() string {
	var out strings.Builder
	out.WriteString(configHead)
	p.writeBuilds(&out)
	out.WriteString("\nkernels:\n")
	id := p.example.ID
	for i, k := range p.Kernels {
		if i > 0 {
			out.WriteString("\n")
		}
		out.WriteString(k.entry(i == 0))
		id = k.ID
	}
	if len(p.Kernels) == 0 {
		for line := range strings.Lines(p.example.entry(true)) {
			out.WriteString("  # " + line[2:])
		}
	}
	out.WriteString(strings.Replace(configTail, "%s", id, 1))
	return out.String()
}

func (p *Plan) writeBuilds(out *strings.Builder) {
	heading := "\n# A build runs once for each side, however many kernels name it.\nbuilds:\n"
	for _, b := range p.builds {
		if !slices.ContainsFunc(p.Kernels, func(k Kernel) bool { return k.build == b.name }) {
			continue
		}
		fmt.Fprintf(out, "%s  %s:\n", heading, scalar(b.name))
		heading = ""
		if b.dir != "." {
			fmt.Fprintf(out, "    working_dir: %s\n", scalar(b.dir))
		}
		if b.venv {
			out.WriteString("    venv: true # each side installs into an environment of its own\n")
		}
		fmt.Fprintf(out, "    command: |\n      %s\n", strings.ReplaceAll(b.command, "\n", "\n      "))
	}
}

// entry returns the kernel's lines. explain adds what each key is for.
func (k Kernel) entry(explain bool) string {
	var out strings.Builder
	comment := func(text string) { fmt.Fprintf(&out, "    # %s\n", text) }
	key := func(name, value, purpose string) {
		if value == "" {
			return
		}
		if explain && purpose != "" {
			comment(purpose)
		}
		fmt.Fprintf(&out, "    %s: %s\n", name, value)
	}
	fmt.Fprintf(&out, "  - id: %s # %s\n", scalar(k.ID), k.Origin)
	key("type", k.kind+" # cpu, hip, cuda, triton or pytorch", "")
	key("paths", flowList(k.paths), "Measured only when one of these changed.")
	if k.dir != "." {
		key("working_dir", scalar(k.dir), "")
	}
	key("build", scalar(k.build), "")
	if k.pythonPath != "" {
		key("env", "{PYTHONPATH: "+strconv.Quote(k.pythonPath)+"}", "Each side imports its own copy of the code.")
	}
	key("compile_command", scalar(k.compile), "")
	key("testcase_command", scalar(k.testcase), "Must exit with 0, or the kernel is wrong.")
	key("bench_command", scalar(k.bench), "")
	key("bench_output", scalar(k.output), "")
	switch {
	case k.testcase == "":
		comment("testcase_command: ./check # add one, or a wrong answer goes unnoticed")
	case k.bench == "":
		comment("With no bench_command, the testcase is measured, start-up and all.")
	}
	if k.wall {
		comment("This times the whole process. To leave out its start-up, remove the line and")
		comment(`print [{"name": "NAME", "unit": "ms", "value": 1.25}] from the benchmark.`)
		key("bench_format", "wall", "")
	}
	if k.hint != "" {
		comment(k.hint)
	}
	return out.String()
}

// scalar returns one line of text as a YAML value, or "" for none.
func scalar(text string) string {
	if text == "" {
		return ""
	}
	out, err := yaml.Marshal(text)
	if line := strings.TrimSuffix(string(out), "\n"); err == nil && !strings.Contains(line, "\n") {
		return line
	}
	return strconv.Quote(text)
}

func flowList(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
