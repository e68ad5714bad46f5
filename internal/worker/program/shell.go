package program

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const shell = "/bin/sh"

// ShellArgv returns the arguments that run a command string, and stop it at its
// first failure. As under bash -eo pipefail, a pipeline fails if any of its stages
// does. Unlike there, a stage may be ended by a later one that stops reading.
//
// Many images have no bash, and their sh no pipefail. So the machine's own sh runs
// the string, with each pipeline rewritten in portable terms.
func ShellArgv(line string) ([]string, error) {
	if strings.Contains(line, "|") {
		script, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("is not valid sh: %w", err)
		}
		line = guardPipelines(line, script)
	}
	return []string{shell, "-ec", line}, nil
}

// maxLine is Linux's limit on one argument. It also bounds the parser's recursion.
const maxLine = 128 << 10

// parse tries bash's grammar first, because some systems have bash as their sh.
func parse(line string) (*syntax.File, error) {
	if len(line) > maxLine {
		return nil, fmt.Errorf("it is longer than the limit of %d KiB: move it to a script", maxLine>>10)
	}
	if script, err := syntax.NewParser().Parse(strings.NewReader(line), ""); err == nil {
		return script, nil
	}
	return syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(line), "")
}

// pipelineFunctions is one line, so that the shell's messages keep their line numbers.
//
// _magpie_stage N FD has its subshell print N and its exit status to FD as it ends.
// It leaves $? as it was.
//
// _magpie_status COUNT reads the lines of COUNT stages, and returns the status of the
// last that failed. 141 stands for SIGPIPE, and counts only in the final stage.
const pipelineFunctions = `_magpie_stage() { set -- $? "$@"; trap "{ echo \"$2 \$?\" >&$3; } 2>/dev/null" EXIT; return "$1"; }; ` +
	`_magpie_status() { _left=$1 _failed=0 _result=0; while IFS=' ' read -r _stage _status; do _left=$((_left - 1)); ` +
	`case $_status in 0) ;; ` +
	`141) [ "$_stage" != "$1" ] || [ "$_failed" != 0 ] || _result=141;; ` +
	`*) [ "$_stage" -lt "$_failed" ] || _failed=$_stage _result=$_status;; ` +
	`esac; done; [ "$_left" = 0 ] || return 1; return "$_result"; }; `

// guardPipelines adds text around each pipeline of line, and changes none of its own.
// With the redirections that keep the additions out of a set -x trace left out,
// a | b becomes
//
//	{ ( (_magpie_stage 1 9 && :; (a) 8>&- 9>&-) |
//	    (_magpie_stage 2 9 && :; (b) 8>&- 9>&-) ) 9>&1 >&8 | _magpie_status 2; } 8>&1
func guardPipelines(line string, script *syntax.File) string {
	statusFD, outputFD := spareDescriptors(script)
	added := map[uint]string{} // by the offset in line that the text goes before
	for _, stages := range pipelines(line, script) {
		added[stages[0].start] += "{ ( "
		for i, s := range stages {
			added[s.start] += fmt.Sprintf("( { _magpie_stage %d %d; } 2>/dev/null && { :; } 2>/dev/null; ( ", i+1, statusFD)
			added[s.end] += fmt.Sprintf(" ) %d>&- %d>&- )", outputFD, statusFD)
		}
		added[stages[len(stages)-1].end] += fmt.Sprintf(" ) %d>&1 >&%d | { _magpie_status %d; } 2>/dev/null; } %[2]d>&1 ", statusFD, outputFD, len(stages))
	}
	if len(added) == 0 {
		return line
	}
	var out strings.Builder
	out.WriteString(pipelineFunctions)
	var copied uint
	for _, offset := range slices.Sorted(maps.Keys(added)) {
		out.WriteString(line[copied:offset] + added[offset])
		copied = offset
	}
	return out.String() + line[copied:]
}

// A span is where one stage of a pipeline lies in a command string.
type span struct{ start, end uint }

// pipelines returns the stages of each pipeline in the script, at any depth.
func pipelines(line string, script *syntax.File) (found [][]span) {
	seen := map[*syntax.Stmt]bool{}
	var stages func(*syntax.Stmt) []span
	stages = func(s *syntax.Stmt) []span {
		seen[s] = true
		switch cmd := s.Cmd.(type) {
		case *syntax.BinaryCmd:
			if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
				return append(stages(cmd.X), stages(cmd.Y)...)
			}
		case *syntax.TimeClause: // in most shells, time is the program of the first stage
			if cmd.Stmt != nil {
				timed := stages(cmd.Stmt)
				timed[0].start = cmd.Pos().Offset()
				return timed
			}
		}
		return []span{spanOf(line, s)}
	}
	for node := range syntax.Preorder(script) {
		if s, ok := node.(*syntax.Stmt); ok && !seen[s] {
			if all := stages(s); len(all) > 1 {
				found = append(found, all)
			}
		}
	}
	return found
}

// spanOf leaves out a leading !, a closing ; or &, and the text of here-documents.
func spanOf(line string, s *syntax.Stmt) span {
	at := span{start: s.End().Offset()}
	if s.Cmd != nil {
		at = span{s.Cmd.Pos().Offset(), s.Cmd.End().Offset()}
	}
	for _, r := range s.Redirs {
		at = span{min(at.start, r.Pos().Offset()), max(at.end, r.Word.End().Offset())}
	}
	// The parser ends a word after the backslash of the \` that closes nested backquotes.
	if text := line[:at.end]; strings.HasPrefix(line[at.end:], "`") && (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 {
		at.end--
	}
	return at
}

// spareDescriptors returns two that the script's redirections do not name. A portable
// shell has none above 9.
func spareDescriptors(script *syntax.File) (int, int) {
	named := map[string]bool{}
	for node := range syntax.Preorder(script) {
		if r, ok := node.(*syntax.Redirect); ok {
			named[r.Word.Lit()] = true
			if r.N != nil {
				named[r.N.Value] = true
			}
		}
	}
	spare := slices.DeleteFunc([]int{9, 8, 7, 6, 5, 4, 3}, func(fd int) bool { return named[strconv.Itoa(fd)] })
	if len(spare) < 2 {
		return 9, 8
	}
	return spare[0], spare[1]
}
