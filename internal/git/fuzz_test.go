package git

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/org/magpie-action/internal/tree"
)

// Commits, trees and LFS pointers are written by a pull request's author, and
// git hands them over unchecked. The other formats here are git's own.

const (
	idA = "0123456789abcdef0123456789abcdef01234567"
	idB = "fedcba9876543210fedcba9876543210fedcba98"
)

// A commit must read as it does to git, or one tree would be measured and
// another merged. Git takes the tree from the first line, and the parents from
// the lines that follow it directly.
func FuzzCommit(f *testing.F) {
	const rest = "author a <a@b> 1 +0000\ncommitter a <a@b> 1 +0000\n\nsubject\n"
	f.Add("tree " + idA + "\n" + rest)
	f.Add("tree " + idA + "\nparent " + idA + "\nparent " + idB + "\n" + rest + "parent " + idB + "\n")
	f.Add("tree " + idA + idB[:24] + "\nparent " + idB + idA[:24] + "\n" + rest)
	f.Add("tree " + idA + "\n")
	f.Add("tree " + idA + "\nparent " + strings.ToUpper(idB) + "\n" + rest)
	f.Add("tree " + strings.ToUpper(idA) + "\ntree " + idB + "\n" + rest)
	f.Add("tree " + idA + "\n parent " + idB + "\n" + rest)
	f.Add("parent " + idB + "\ntree " + idA + "\n" + rest)
	const id = `([[:xdigit:]]{40}|[[:xdigit:]]{64})`
	header := regexp.MustCompile(`\Atree ` + id + `\n((?:parent ` + id + `\n)*)`)
	f.Fuzz(func(t *testing.T, text string) {
		treeID, parents := parseCommit(text)
		m := header.FindStringSubmatch(text)
		switch {
		case m == nil:
			equal(t, "the tree of a malformed commit", treeID, "")
		case treeID != "" || strings.HasPrefix(text[len(m[0]):], "author "):
			equal(t, "tree", treeID, strings.ToLower(m[1]))
			equal(t, "parents", parents, strings.Fields(strings.ReplaceAll(strings.ToLower(m[2]), "parent", "")))
		}
	})
}

// Every entry has a mode that a checkout knows, a safe name stays in its folder,
// and the entries read the same once they are written again.
func FuzzTree(f *testing.F) {
	encode := func(entries ...entry) (data []byte) {
		for _, e := range entries {
			data = fmt.Appendf(data, "%o %s\x00%s", e.mode, e.name, must(hex.DecodeString(e.id)))
		}
		return data
	}
	f.Add(encode(entry{"a b", tree.Regular, idA}, entry{"run", tree.Executable, idB}, entry{"old", 0o100664, idA}), false)
	f.Add(encode(entry{"..", folderMode, idA}, entry{".G\u200cit", tree.Symlink, idB}, entry{"a/b", gitlinkMode, idA}), false)
	f.Add(encode(entry{"a", tree.Regular, idA + idB[:24]}), true)
	f.Add([]byte("100644 cut\x00short"), false)
	f.Fuzz(func(t *testing.T, data []byte, sha256 bool) {
		hashLen := 20
		if sha256 {
			hashLen = 32
		}
		entries, ok := parseTree(data, hashLen)
		if !ok {
			return
		}
		for _, e := range entries {
			if !isID(e.id) || !slices.Contains([]tree.Mode{tree.Regular, tree.Executable, tree.Symlink, folderMode, gitlinkMode}, e.mode) {
				t.Errorf("the entry %q has id %s and mode %o", e.name, e.id, e.mode)
			}
			if safeName(e.name) && (filepath.Dir(filepath.Join("top", e.name)) != "top" || strings.EqualFold(e.name, ".git")) {
				t.Errorf("%q counts as safe", e.name)
			}
		}
		if again, _ := parseTree(encode(entries...), hashLen); !slices.Equal(again, entries) {
			t.Errorf("%v reads again as %v", entries, again)
		}
	})
}

// A pointer's oid becomes a path in the store, so it must be a hash and no more.
func FuzzPointer(f *testing.F) {
	const oid = idA + "0123456789abcdef01234567"
	f.Add(pointerVersion + "oid sha256:" + oid + "\nsize 12\n")
	f.Add(strings.ReplaceAll(pointerVersion+"ext-0-x y\noid sha256:"+oid+"\nsize 0", "\n", "\r\n"))
	f.Add(pointerVersion + "oid sha256:../../" + oid[6:] + "\nsize -1\n")
	hash := regexp.MustCompile(`\A[0-9a-f]{64}\z`)
	f.Fuzz(func(t *testing.T, text string) {
		p, ok := parsePointer(text)
		if !ok {
			return
		}
		if !hash.MatchString(p.oid) || p.size < 0 || !strings.HasPrefix(text, strings.TrimSpace(pointerVersion)) {
			t.Errorf("got %+v", p)
		}
		if again, ok := parsePointer(fmt.Sprintf("%soid sha256:%s\nsize %d\n", pointerVersion, p.oid, p.size)); !ok || again != p {
			t.Errorf("%+v reads again as %+v", p, again)
		}
	})
}

type discard struct{ io.Writer }

func (discard) Close() error { return nil }

// An object that cat-file sends is returned whole and within the limit, or not at all.
func FuzzCatFile(f *testing.F) {
	f.Add(idA + " blob 3\nabc\n")
	f.Add(idA + " blob 3\nab")
	f.Add(idA + " tree 99999999999\n")
	f.Add("main with spaces missing\n")
	f.Add("0123 ambiguous\n")
	f.Add("  0\n0000")
	f.Add(idA + " blob -2\n")
	f.Fuzz(func(t *testing.T, reply string) {
		const limit = 100
		b := &batch{in: discard{io.Discard}, out: bufio.NewReader(strings.NewReader(reply))}
		obj, err := b.get("main", limit)
		if err != nil {
			return
		}
		_, content, _ := strings.Cut(reply, "\n")
		if !isID(obj.id) || obj.size > limit || int64(len(obj.data)) != obj.size || !strings.HasPrefix(content, string(obj.data)) {
			t.Errorf("got %+v", obj)
		}
	})
}

// No author or subject adds a commit to a history, or changes one's parents.
func FuzzRevList(f *testing.F) {
	f.Add("A. Author   ", "Add a kernel   ")
	f.Add("", "\ncommit "+idA+"\n"+idB)
	f.Fuzz(func(t *testing.T, author, subject string) {
		parseLinks(author + subject) // even this must not panic
		if strings.Contains(author+subject, "\x00") {
			t.Skip("git ends a field at a NUL")
		}
		fields := "\x00" + author + "\x00" + subject + "\x00\n"
		author, subject = strings.TrimSpace(author), strings.TrimSpace(subject)
		equal(t, "links", parseLinks("commit "+idA+"\n"+idB+" "+idA+fields+"commit "+idB+"\n"+fields),
			[]Link{{idA, []string{idB, idA}, author, subject}, {idB, nil, author, subject}})
	})
}

// Each path that is picked from the output of ls-files is the whole end of a record.
func FuzzLsFiles(f *testing.F) {
	f.Add("H 100644 " + idA + " 0\ta.c\x00h 100644 " + idA + " 0\ttab\tin name\x00? nested/\x00? new.c\x00")
	f.Add("S 100644 " + idA + " 0\t.\x00H 160000 " + idB + " 0\tsub\x00")
	f.Add("\x00")
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, out string) {
		s := snapshot{root: root}
		if s.readIndex(out) != nil {
			return
		}
		for _, path := range slices.Concat(s.assumed, s.skipped, s.nested) {
			if !strings.Contains(out, "\t"+path+"\x00") && !strings.Contains(out, "? "+path+"/\x00") {
				t.Errorf("no record has the path %q", path)
			}
		}
	})
}
