package modes

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/read/devcode"
	"github.com/org/magpie-action/internal/sampler"
)

// This file finds a command's device code. It goes by the config and by what
// is in the side's folder, never by what a build has just written: a cached
// build writes nothing, and an incremental one only a part.

// builtFiles serves the kernels and cells that share a build.
var builtFiles devcode.Cache

// maxDeviceFunctions bounds those of one command on one side, over all files.
const maxDeviceFunctions = 500_000

// A codeSearch gathers one side's device code for one command.
type codeSearch struct {
	side *side
	dir  string // working_dir
	env  environ.Env
	// inPlace means the user's own folder, where earlier builds are not told from sources.
	inPlace bool
	// files holds those with machine code, by path.
	files                  map[string]*devcode.File
	functions              int
	sawBuilt, intermediate bool
	err                    error
}

// deviceCode returns the functions that a side has built for the command. It is
// an error if there are none.
func (r *run) deviceCode(c *command, which sampler.Side) ([]devcode.Function, error) {
	k, s := c.kernel, c.halves[which].side
	entry := k.Head
	if which == base {
		entry = &k.Base
	}
	if s.before != nil {
		if err := s.before(); err != nil {
			return nil, err
		}
	}
	venv := entry.UsesVenv(s.Builds)
	search := &codeSearch{side: s, inPlace: r.task.InPlace, env: s.envFor(entry.Env, cellOf(c, entry), venv), files: map[string]*devcode.File{}}
	search.dir, search.err = s.locate("working_dir", entry.WorkingDir, s.dir.Root(), search.env)
	if len(entry.Device.Code) > 0 {
		search.globs(entry.Device.Code)
	} else {
		search.guess(entry, k.jobs[which])
	}
	if search.err == nil && len(search.files) == 0 {
		search.err = search.nothing(entry)
	}
	return search.result(), search.err
}

// cellOf returns the command's matrix values. Its name lists them in the order of one side's axes.
func cellOf(c *command, entry *config.Kernel) []config.Binding {
	parts := func(name string) []string { return slices.Sorted(strings.SplitSeq(name, ",")) }
	want := parts(c.name)
	for _, cell := range entry.Matrix.Cells() {
		if name := cellName(cell); len(name) == len(c.name) && slices.Equal(parts(name), want) {
			return cell
		}
	}
	return nil
}

func (s *codeSearch) globs(patterns []string) {
	for _, written := range patterns {
		pattern, err := s.side.locate("device_code", written, s.dir, s.env)
		var paths []string
		if err == nil && s.inPlace {
			paths, err = doublestar.FilepathGlob(pattern, doublestar.WithNoFollow())
		} else if err == nil {
			paths, err = s.side.dir.Glob(pattern)
		}
		s.err = cmp.Or(s.err, err)
		for _, path := range paths {
			s.read(path)
		}
	}
}

// guess takes the built files that the kernel's commands name, with the libraries
// and modules that those may load. If they name none, it takes all that is built
// in the builds' folders, although some of that may be another kernel's.
func (s *codeSearch) guess(entry *config.Kernel, jobs []*job) {
	texts := slices.Concat(words(entry.Testcase), words(entry.Bench))
	for _, j := range jobs {
		if !j.shared {
			texts = append(texts, words(j.program.Command)...)
		}
	}
	for _, word := range pathWords(s.env, texts) {
		if !filepath.IsAbs(word) {
			word = filepath.Join(s.dir, word)
		}
		if s.side.dir.Contains(word) {
			s.read(word)
		}
	}
	named := s.sawBuilt || len(s.files) > 0
	for _, dir := range s.buildFolders(jobs, len(s.files) > 0) {
		_ = filepath.WalkDir(dir+string(os.PathSeparator), func(path string, e fs.DirEntry, err error) error {
			switch {
			case err != nil: // what cannot be listed was not built for this run
			case e.IsDir() && (e.Name() == ".git" || e.Name() == "site-packages"):
				return fs.SkipDir
			case e.Type().IsRegular() && (!named || isLoadable(e.Name())) && s.isBuilt(path):
				s.read(path)
			}
			return s.err
		})
	}
}

// buildFolders returns where the jobs, or only the shared ones, leave their files.
func (s *codeSearch) buildFolders(jobs []*job, onlyShared bool) []string {
	var dirs []string
	for _, j := range jobs {
		if j.recipe == venvRecipe || onlyShared && !j.shared {
			continue
		}
		dir, env := j.program.Dir, j.program.Env
		if !j.shared {
			dir, env = s.dir, s.env // the job may be another cell's
		}
		dirs = append(dirs, dir)
		// As in cmake -B ${MAGPIE_CACHE}/build.
		cache := env["MAGPIE_CACHE"]
		for _, word := range pathWords(env, words(j.program.Command)) {
			if i := strings.Index(word, cache); i >= 0 && s.side.dir.Contains(word[i:]) {
				dirs = append(dirs, filepath.Clean(word[i:]))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// pathWords cuts commands into the words that may be paths.
func pathWords(env environ.Env, texts []string) []string {
	var list []string
	for _, text := range texts {
		// The side's own folders, which the variables bring in, may hold anything.
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\n\"'=;&|<>()", r) }) {
			list = append(list, env.Expand(word))
		}
	}
	return list
}

func (s *codeSearch) isBuilt(path string) bool { return s.inPlace || !s.side.dir.IsSource(path) }

func isLoadable(name string) bool {
	return strings.Contains(name, ".so.") || slices.Contains([]string{".so", ".cubin", ".fatbin", ".hsaco", ".co", ".hipfb"}, filepath.Ext(name))
}

func (s *codeSearch) read(path string) {
	if s.err != nil || s.files[path] != nil {
		return
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return
	}
	file, err := builtFiles.ReadFile(path)
	s.sawBuilt = s.sawBuilt || err == nil && s.isBuilt(path)
	switch {
	case errors.Is(err, devcode.ErrFormat):
	case err != nil:
		s.err = fmt.Errorf("cannot read %s: %w", s.name(path), err)
	case len(file.Functions) == 0:
		s.intermediate = s.intermediate || file.Intermediate
	default:
		s.files[path] = file
		if s.functions += len(file.Functions); s.functions > maxDeviceFunctions {
			s.err = fmt.Errorf("the built files have more than the limit of %d device functions: name fewer in device_code", maxDeviceFunctions)
		}
	}
}

// name returns a path as it is on either side.
func (s *codeSearch) name(path string) string {
	if rest, ok := strings.CutPrefix(path, s.env["MAGPIE_CACHE"]); ok {
		return "${MAGPIE_CACHE}" + rest
	}
	return strings.TrimPrefix(s.side.relative(path), s.side.dir.Path+string(os.PathSeparator))
}

func (s *codeSearch) nothing(entry *config.Kernel) error {
	switch {
	case s.intermediate:
		return devcode.ErrIntermediate
	case len(entry.Device.Code) > 0:
		return fmt.Errorf("no file that matches device_code (%s) has device code", strings.Join(entry.Device.Code, ", "))
	case len(entry.Compile)+len(entry.Builds) == 0 && !entry.CompilesByDefault():
		return errors.New("the kernel builds nothing, and so has no device code: give it a compile_command, a build, or source_files and an arch")
	}
	return errors.New("no built file in its working_dir has device code: name the files in device_code")
}

// result leaves out an object's copy of a function that has been linked, since
// linking may still change it.
func (s *codeSearch) result() []devcode.Function {
	var functions []devcode.Function
	linked := map[[2]string]bool{}
	for _, objects := range []bool{false, true} {
		for _, path := range slices.Sorted(maps.Keys(s.files)) {
			if s.files[path].Object != objects {
				continue
			}
			name := s.name(path)
			for _, f := range s.files[path].Functions {
				if key := [2]string{f.Arch, f.Signature}; !objects || !linked[key] {
					f.File, linked[key] = name, !objects
					functions = append(functions, f)
				}
			}
		}
	}
	return functions
}
