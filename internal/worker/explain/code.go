package explain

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
	"github.com/org/magpie-action/internal/worker/build"
	"github.com/org/magpie-action/internal/worker/program"
	"github.com/org/magpie-action/internal/worker/side"
)

// A Code finds the device code of one side, for one cell. It goes by the config
// and by what is in the side's folder, so a reused build is as good as a new one.
type Code struct {
	Entry *side.Entry
	Cell  config.Cell
	Jobs  build.Jobs
}

// builtFiles serves the kernels and cells that share a build.
var builtFiles devcode.Cache

// maxDeviceFunctions bounds those of one command on one side, over all files.
const maxDeviceFunctions = 500_000

// A codeSearch gathers one side's device code for one command.
type codeSearch struct {
	side *side.Side
	dir  string // working_dir
	env  environ.Env
	// files holds those with machine code, by path.
	files     map[string]*devcode.File
	functions int // in all of files
	// sawBuilt means that a built program or library was read, even one with no device code.
	sawBuilt bool
	// intermediate means that a file had device code only as PTX or bitcode.
	intermediate bool
	err          error
}

// functions returns the device functions that the side has built. It is an error
// if there are none.
func (c *Code) functions() ([]devcode.Function, error) {
	entry := c.Entry.Kernel
	if err := c.Entry.Side.Restore(); err != nil {
		return nil, err
	}
	search := &codeSearch{side: c.Entry.Side, files: map[string]*devcode.File{}}
	search.dir, search.env, search.err = c.Entry.DirAndEnv(c.Cell)
	if len(entry.Device.Code) > 0 {
		search.globs(entry.Device.Code)
	} else {
		search.guess(entry, c.Jobs)
	}
	if search.err == nil && len(search.files) == 0 {
		search.err = search.nothing(entry)
	}
	return search.result(), search.err
}

func (s *codeSearch) globs(patterns []string) {
	for _, written := range patterns {
		pattern, err := s.side.Locate("device_code", written, s.dir, s.env)
		var paths []string
		if err == nil && s.side.InPlace {
			paths, err = doublestar.FilepathGlob(pattern, doublestar.WithNoFollow())
		} else if err == nil {
			paths, err = s.side.Dir.Glob(pattern)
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
func (s *codeSearch) guess(entry *config.Kernel, jobs build.Jobs) {
	commands := slices.Concat(entry.Testcase, entry.Bench)
	for _, j := range jobs {
		if !j.Shared() {
			commands = append(commands, j.Program.Command...)
		}
	}
	for _, word := range program.PathWords(commands, s.env) {
		if !filepath.IsAbs(word) {
			word = filepath.Join(s.dir, word)
		}
		if s.side.Dir.Contains(word) {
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
func (s *codeSearch) buildFolders(jobs build.Jobs, onlyShared bool) []string {
	var dirs []string
	for _, j := range jobs {
		if j.MakesVenv() || onlyShared && !j.Shared() {
			continue
		}
		dir := j.Program.Dir
		env := j.Program.Env
		if !j.Shared() {
			dir = s.dir
			env = s.env // the job may be another cell's
		}
		dirs = append(dirs, dir)
		// As in cmake -B ${MAGPIE_CACHE}/build.
		cache := env["MAGPIE_CACHE"]
		for _, word := range program.PathWords(j.Program.Command, env) {
			if i := strings.Index(word, cache); i >= 0 && s.side.Dir.Contains(word[i:]) {
				dirs = append(dirs, filepath.Clean(word[i:]))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(dirs)))
}

// isBuilt takes every file for built in the user's own folder, where earlier
// builds cannot be told from sources.
func (s *codeSearch) isBuilt(path string) bool { return s.side.InPlace || !s.side.Dir.IsSource(path) }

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
	return strings.TrimPrefix(s.side.Relative(path), s.side.Dir.Path+string(os.PathSeparator))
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
					f.File = name
					linked[key] = !objects
					functions = append(functions, f)
				}
			}
		}
	}
	return functions
}
