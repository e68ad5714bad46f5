package modes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// This file keeps variants that share a folder from running each other's code.
// Their builds may write the same files, since AMD's Magpie finishes one variant
// before it builds the next. Here they take turns, so each build's files are
// copied to a shelf, and put back ahead of each run.

// A shelf holds the copies.
type shelf struct {
	dir    string
	copies map[version]string
	latest map[string]version // by path
	// contested holds the paths of which there are several versions.
	contested map[string]bool
	// logs holds those that were only added to, and so are no build's product.
	logs map[string]bool
}

// A version is one content of a file.
type version struct{ path, hash string }

// A view is the built files as one variant must find them.
type view struct {
	shelf *shelf
	files map[string]version // by path
}

// restore puts the view's version of every contested file in place. It does so
// even if that is there already, to treat both sides of a pair alike.
func (v *view) restore() error {
	for path := range v.shelf.contested {
		want, ok := v.files[path]
		if !ok {
			continue
		}
		err := os.Remove(path)
		if errors.Is(err, os.ErrNotExist) {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil && os.Link(v.shelf.copies[want], path) != nil {
			err = copyFile(v.shelf.copies[want], path)
		}
		if err != nil {
			return fmt.Errorf("putting back a variant's built file: %w", err)
		}
	}
	return nil
}

func copyFile(from, to string) error {
	// A process forked meanwhile would hold the program open for writing.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// intermediate reports whether a file serves only to build others.
func intermediate(path string) bool {
	return slices.Contains([]string{".o", ".obj", ".a", ".d", ".pyc"}, filepath.Ext(path))
}

// made returns what the entrant's compile commands wrote, by absolute path.
func (e *entrant) made() workspace.Made {
	all := workspace.Made{}
	for _, j := range e.side.own {
		for name, p := range j.made {
			// A relative name is in its own home.
			if filepath.IsAbs(name) && !e.view.shelf.logs[name] {
				all[name] = p
			}
		}
	}
	return all
}

// take shelves what the entrant has just built, and adds it to its view.
func (s *shelf) take(e *entrant, v *view) error {
	named := e.runFiles()
	for _, j := range e.side.own {
		named = append(named, j.named...)
	}
	for path, p := range e.made() {
		info, err := os.Lstat(path)
		if err != nil || intermediate(path) {
			continue
		}
		now, kept := version{path, p.Hash}, filepath.Join(s.dir, strconv.Itoa(len(s.copies)))
		if target, err := os.Readlink(path); err == nil {
			now.hash = "link to " + target
			if s.copies[now] == "" {
				if err := os.Symlink(target, kept); err != nil {
					return err
				}
			}
		} else if !info.Mode().IsRegular() {
			continue
		} else if s.copies[now] == "" {
			if err := copyFile(path, kept); err != nil {
				return fmt.Errorf("keeping a variant's built file: %w", err)
			}
		}
		if s.copies[now] == "" {
			s.copies[now] = kept
		}
		if last, ok := s.latest[path]; ok && last != now {
			if p.Program || s.contested[path] || slices.Contains(named, path) || !grew(s.copies[last], s.copies[now]) {
				s.contested[path] = true
			} else {
				s.logs[path] = true
			}
		}
		s.latest[path], v.files[path] = now, now
	}
	return nil
}

// grew reports whether a file was only added to, as a log is. That may be the
// log of this very run, which must stay where it is.
func grew(before, after string) bool {
	const most = 16 << 20
	if info, err := os.Lstat(after); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return false
	}
	if info, err := os.Lstat(before); err != nil || !info.Mode().IsRegular() || info.Size() > most {
		return false
	}
	old, errOld := os.ReadFile(before)
	now, errNow := os.ReadFile(after)
	return errOld == nil && errNow == nil && bytes.HasPrefix(now, old)
}

// namedBy returns the paths that the words of a command may stand for.
func namedBy(p *program.Program) (paths []string) {
	text := p.Env.Expand(strings.Join(words(p.Command), " "))
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\n;&|<>()'\"=", r) }) {
		if word = strings.TrimPrefix(word, "-o"); !filepath.IsAbs(word) {
			word = filepath.Join(p.Dir, word)
		}
		if info, err := os.Stat(word); err != nil || info.Mode().IsRegular() {
			paths = append(paths, filepath.Clean(word))
		}
	}
	return paths
}

// runFiles returns the paths that the entrant's testcase and benchmark name.
func (e *entrant) runFiles() (paths []string) {
	for _, c := range e.kernel.commands {
		h := c.halves[head]
		if h.bench != nil {
			paths = append(paths, namedBy(h.bench)...)
		}
		if h.check != nil {
			paths = append(paths, namedBy(h.check.program)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// namedFiles returns what to watch, beside its folder, while a build runs.
func (e *entrant) namedFiles(build *program.Program) []string {
	return append(namedBy(build), e.runFiles()...)
}

// recipes identifies how the entrant is built, and is empty if it is not.
func (e *entrant) recipes() (all string) {
	for _, j := range e.side.own {
		all += j.recipe
	}
	return all
}

// runsAs identifies how the entrant is run.
func (e *entrant) runsAs() string {
	k := e.entry
	env, sources := maps.Clone(k.Env), k.SourceFiles
	if !k.UsesRunner() {
		sources = nil
	}
	if !strings.Contains(strings.Join(slices.Concat(words(k.Testcase), words(k.Bench)), " "), sourceVar) {
		delete(env, sourceVar)
	}
	return workspace.Digest(k.Testcase, k.Bench, filepath.Clean(k.WorkingDir), env, k.Python, sources)
}

// sourceVar holds the file of a variant that the command line named.
const sourceVar = "MAGPIE_SOURCE"

// buildVariants builds them in order, and gives each a view of the files as its
// build left them.
func (r *run) buildVariants(ctx context.Context, variants []*entrant, s *shelf) error {
	shared, files := map[string]*job{}, map[string]version{}
	builders := 0
	for _, e := range variants {
		if e.recipes() != "" {
			builders++
		}
	}
	for _, e := range variants {
		if err := e.build(ctx, shared); err != nil {
			return err
		}
		if e.view.files = maps.Clone(files); builders > 1 {
			if err := s.take(e, e.view); err != nil {
				return err
			}
		}
		files = e.view.files
	}
	for _, e := range variants {
		if !e.failed() {
			if err := s.untangle(ctx, e, variants, shared); err != nil {
				return err
			}
		}
	}
	for i, e := range variants {
		for _, other := range variants[:i] {
			if !e.failed() && !other.failed() && e.runsAs() == other.runsAs() {
				e.checkApart(other)
			}
		}
	}
	return nil
}

// untangle deals with a variant that built no code, and runs a program that
// another's build wrote. Either make took that for up to date, or the variant is
// meant to run what an earlier one built.
func (s *shelf) untangle(ctx context.Context, e *entrant, variants []*entrant, shared map[string]*job) error {
	for path, p := range e.made() {
		if p.Program || intermediate(path) {
			return nil
		}
	}
	runs := e.runFiles()
	for _, other := range variants {
		made := other.made()
		i := slices.IndexFunc(runs, func(path string) bool { return made[path].Program })
		switch {
		case i < 0:
			continue
		case e.recipes() == other.recipes():
			maps.Copy(e.view.files, other.view.files)
			return nil
		case e.recipes() == "" && other.index < e.index:
			return nil
		case e.recipes() == "":
			e.fail(&e.Compile, "", overlapFault("the compile_command of %s replaced %s, which %s runs", other.Kernel, runs[i], e.Kernel))
			return nil
		}
		for path, p := range made {
			if p.Program || intermediate(path) {
				if err := os.Remove(path); err != nil && !errors.Is(err, os.ErrNotExist) {
					return err
				}
				s.contested[path] = true
			}
		}
		if err := e.build(ctx, shared); err != nil || e.failed() {
			return err
		}
		if len(e.made()) == 0 {
			e.fail(&e.Compile, "", overlapFault("the compile_command of %s wrote nothing, so it would run what was built for %s", e.Kernel, other.Kernel))
		}
		return s.take(e, e.view)
	}
	return nil
}

// checkApart looks at two variants that run the same command in one folder.
func (e *entrant) checkApart(other *entrant) {
	switch {
	case e.recipes() != other.recipes() && e.recipes() != "" && len(e.made()) == 0:
		e.fail(&e.Compile, "", overlapFault("the compile_command of %s wrote nothing, and it runs the same command as %s", e.Kernel, other.Kernel))
	case e.recipes() != other.recipes() && other.recipes() != "" && len(other.made()) == 0:
		other.fail(&other.Compile, "", overlapFault("the compile_command of %s wrote nothing, and it runs the same command as %s", other.Kernel, e.Kernel))
	default:
		e.warnIfAlike(other)
	}
}

// warnIfAlike points out builds that seem to leave the same code.
func (e *entrant) warnIfAlike(other *entrant) {
	made, runs := e.made(), e.runFiles()
	maps.Copy(made, other.made())
	var texts []string
	for _, path := range slices.Sorted(maps.Keys(made)) {
		switch {
		case e.view.files[path] == other.view.files[path]:
		case made[path].Program, slices.Contains(runs, path):
			return
		default:
			texts = append(texts, path)
		}
	}
	if len(texts) == 0 {
		e.parent.warn("%s and %s run the same command on the same built files, so one program is measured against itself", other.Kernel, e.Kernel)
	} else {
		e.parent.warn("%s and %s run the same command, and their builds differ in no program: unless it reads %s, one program is measured against itself",
			other.Kernel, e.Kernel, e.side.relative(texts[0]))
	}
}
