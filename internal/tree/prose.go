package tree

import (
	"path"
	"slices"
	"strings"
)

var (
	proseNames      = strings.Fields("readme license licence copying notice authors contributors contributing changelog changes news history codeowners")
	proseExtensions = strings.Fields(".md .markdown .mdx .rst .adoc")
	pageExtensions  = strings.Fields(".txt .html .css .pdf .png .jpg .jpeg .gif .svg .webp")
	proseFolders    = strings.Fields("doc docs documentation .github")
)

// IsProse reports whether a file is documentation, by its name and place. Build files
// mention those in order to package them, which bears on no kernel.
func IsProse(name string) bool {
	name = strings.ToLower(name)
	ext := path.Ext(name)
	text := slices.Contains(proseExtensions, ext)
	stem, _, _ := strings.Cut(strings.ReplaceAll(path.Base(name), "-", "."), ".")
	switch folders := strings.Split(path.Dir(name), "/"); {
	case slices.Contains(proseNames, stem) && (text || ext == "" || ext == ".txt") && !strings.HasSuffix(name, "/"):
		return true
	case slices.ContainsFunc(folders, func(folder string) bool { return slices.Contains(proseFolders, folder) }):
		return text || slices.Contains(pageExtensions, ext) && stem != "cmakelists"
	}
	// Elsewhere such a file may be a benchmark's input.
	return text && !strings.Contains(name, "/")
}
