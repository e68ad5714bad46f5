package hold

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/harness"
	"github.com/org/magpie-action/internal/tree"
)

// edits holds the changed files that both sides have, since only those have another
// version to try. A value is false for a Go file that differs in its unit tests alone.
type edits map[string]bool

// maxGoFile bounds the files that are parsed.
const maxGoFile = 1 << 20

func findEdits(ctx context.Context, trees tree.Source, base, head string) (edits, error) {
	baseFiles, err := trees.Files(ctx, base)
	if err != nil {
		return nil, err
	}
	headFiles, err := trees.Files(ctx, head)
	if err != nil {
		return nil, err
	}
	ofBase := map[string]tree.File{}
	for _, f := range baseFiles {
		ofBase[f.Path] = f
	}
	found := edits{}
	var goFiles []tree.File // each one's two versions, in turn
	for _, f := range headFiles {
		if was, ok := ofBase[f.Path]; ok && was != f {
			found[f.Path] = true
			if strings.HasSuffix(f.Path, "_test.go") && max(was.Size, f.Size) <= maxGoFile {
				goFiles = append(goFiles, was, f)
			}
		}
	}
	var previous string
	return found, trees.Read(ctx, goFiles, func(f tree.File, content io.Reader) error {
		text, err := io.ReadAll(content)
		rest := withoutUnitTests(string(text))
		found[f.Path] = rest != previous // the second version settles it
		previous = rest
		return err
	})
}

var (
	unitTest    = regexp.MustCompile(`^(Test|Example|Fuzz)([^a-z]|$)`)
	goBenchFlag = regexp.MustCompile(`-(test\.)?bench\b`)
)

// withoutUnitTests returns what a benchmark may use of a Go test file.
func withoutUnitTests(text string) string {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", text, parser.SkipObjectResolution)
	if err != nil {
		return text
	}
	var rest strings.Builder
	from := 0
	onlyImports := true
	for _, decl := range file.Decls {
		to := fset.Position(decl.End()).Offset
		if fn, ok := decl.(*ast.FuncDecl); !ok || fn.Recv != nil || fn.Name.Name == "TestMain" || !unitTest.MatchString(fn.Name.Name) {
			rest.WriteString(text[from:to]) // with the comments above it, which may be directives
			general, ok := decl.(*ast.GenDecl)
			onlyImports = onlyImports && ok && general.Tok == token.IMPORT
		}
		from = to
	}
	if onlyImports {
		return ""
	}
	return rest.String()
}

// changeWork reports whether the other side's version of the scripts may have a
// kernel's benchmark do other work.
func (e edits) changeWork(k config.Kernel, scripts []string) bool {
	timesTests := k.Output.Format == harness.Wall || !goBenchFlag.MatchString(measuredCommand(k).Text())
	return slices.ContainsFunc(scripts, func(name string) bool {
		beyondTests, edited := e[name]
		return beyondTests || edited && timesTests
	})
}
