package named

import (
	"bytes"
	"os"
	"slices"
	"strings"
)

// Find returns one of the names, such as those of variables, that stands in one of the texts or files, or
// "" if none does. A file may be a compiled program.
func Find(names, texts, files []string) string {
	for _, text := range texts {
		if name := firstIn([]byte(text), names); name != "" {
			return name
		}
	}
	for i := 0; i < len(files) && len(names) > 0; i++ {
		data, _ := os.ReadFile(files[i])
		if name := firstIn(data, names); name != "" {
			return name
		}
	}
	return ""
}

func firstIn(data []byte, names []string) string {
	compiled := bytes.IndexByte(data, 0) >= 0
	if i := slices.IndexFunc(names, func(name string) bool { return holds(data, name, compiled) }); i >= 0 {
		return names[i]
	}
	return ""
}

// holds reports whether data has the name as a whole word, which in compiled code
// is a whole string. Go and Rust put nothing between their strings, so there a
// name of several words counts wherever it stands.
func holds(data []byte, name string, compiled bool) bool {
	if compiled && strings.Contains(strings.Trim(name, "_"), "_") {
		return bytes.Contains(data, []byte(name))
	}
	for from := 0; from < len(data); {
		i := bytes.Index(data[from:], []byte(name))
		if i < 0 {
			break
		}
		start := from + i
		end := start + len(name)
		starts := start == 0 || !inWord(data[start-1])
		ends := end == len(data) || data[end] == 0 || !compiled && !inWord(data[end])
		if starts && ends {
			return true
		}
		from = start + 1
	}
	return false
}

func inWord(b byte) bool { return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
