package cli_test

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/org/magpie-action/internal/testkit"
)

// A manualPage is what links need to know of one Markdown file.
type manualPage struct {
	anchors []string
	links   []*url.URL // the relative ones, with paths from the repository's root
}

func TestManualLinksResolve(t *testing.T) {
	pages := readManual(t)
	for name, page := range pages {
		for _, link := range page.links {
			if _, err := fs.Stat(os.DirFS(testkit.Root()), link.Path); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			} else if link.Fragment != "" && !slices.Contains(pages[link.Path].anchors, link.Fragment) {
				t.Errorf("%s links to %s, which is not a heading", name, link)
			}
		}
	}
}

func TestManualIndexesListEveryPage(t *testing.T) {
	pages := readManual(t)
	for _, index := range []string{"README.md", "docs/README.md"} {
		for name := range pages {
			listed := slices.ContainsFunc(pages[index].links, func(link *url.URL) bool { return link.Path == name })
			if path.Dir(name) == "docs" && name != index && !listed {
				t.Errorf("%s does not list %s", index, name)
			}
		}
	}
}

// readManual returns the Markdown files that people read, by path from the repository's root.
func readManual(t *testing.T) map[string]manualPage {
	t.Helper()
	root := os.DirFS(testkit.Root())
	pages := map[string]manualPage{}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		names, _ := fs.Glob(root, pattern)
		for _, name := range names {
			source, err := fs.ReadFile(root, name)
			if err != nil {
				t.Fatal(err)
			}
			if pages[name], err = parseManualPage(name, source); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
		}
	}
	if len(pages["README.md"].links) == 0 {
		t.Fatal("found no link in README.md")
	}
	return pages
}

// notInAnchor matches what GitHub drops from a heading to make its anchor.
var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func parseManualPage(name string, source []byte) (manualPage, error) {
	var page manualPage
	document := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	err := ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			title := strings.ToLower(string(node.Lines().Value(source)))
			page.anchors = append(page.anchors, strings.ReplaceAll(notInAnchor.ReplaceAllString(title, ""), " ", "-"))
		case *ast.Link:
			link, err := url.Parse(string(node.Destination))
			if err != nil || link.IsAbs() {
				return ast.WalkContinue, err
			}
			if link.Path == "" {
				link.Path = path.Base(name)
			}
			link.Path = path.Join(path.Dir(name), link.Path)
			page.links = append(page.links, link)
		}
		return ast.WalkContinue, nil
	})
	return page, err
}
