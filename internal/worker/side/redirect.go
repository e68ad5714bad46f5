package side

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/tree"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// This file leads paths that both sides would share to each side's own.

// A checkout is the driver's working tree.
type checkout struct {
	root string
	// tracked returns the set of files and folders that either side's tree has.
	tracked func() map[string]bool
}

func newCheckout(root string, trees ...[]tree.File) checkout {
	return checkout{root, sync.OnceValue(func() map[string]bool {
		tracked := map[string]bool{".": true}
		for _, f := range slices.Concat(trees...) {
			for name := f.Path; !tracked[name]; name = path.Dir(name) {
				tracked[name] = true
			}
		}
		return tracked
	})}
}

func (c checkout) tracks(rest string) bool { return c.tracked()[rest] }

// holdsCode reports whether a path from the root stands for something that each
// side has or builds for itself. Data and Python environments that git leaves out
// exist only in the checkout.
func (c checkout) holdsCode(rest string) bool {
	full := filepath.Join(c.root, rest)
	if c.tracks(rest) {
		return true
	}
	if InVenv(full) {
		return false
	}
	found := false
	left := 10_000 // entries, past which it is a data set
	err := filepath.WalkDir(full, func(path string, _ fs.DirEntry, err error) error {
		if found = err == nil && workspace.IsCompiled(path); found || left == 0 {
			return fs.SkipAll
		}
		left--
		return err
	})
	return found || os.IsNotExist(err)
}

// InVenv reports whether a path lies in a Python environment.
func InVenv(path string) bool {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		for _, mark := range []string{"pyvenv.cfg", "conda-meta"} {
			if _, err := os.Stat(filepath.Join(path, mark)); err == nil {
				return true
			}
		}
	}
	return false
}

// aliases returns the root, and the other names by which text reaches it through links.
func (c checkout) aliases(text string) []string {
	if c.root == "" {
		return nil
	}
	names := []string{c.root}
	for _, dir := range fullPath.FindAllString(text, -1) {
		for ; dir != "/" && !strings.HasPrefix(dir, c.root); dir = filepath.Dir(dir) {
			if target, _ := filepath.EvalSymlinks(dir); target == c.root {
				names = append(names, dir)
			}
		}
	}
	return names
}

const pathPart = `[^\s"'` + "`" + `=:;,&|<>(){}$]*`

var (
	fullPath = regexp.MustCompile(`/` + pathPart)
	pathRest = regexp.MustCompile(`^` + pathPart)
	// flagOrGap matches what may stand before a path, as against a longer path's start.
	flagOrGap = regexp.MustCompile(`(^|[\s"'` + "`" + `=:;,&|<>(@])(-\w*|//)?$|:-$`)
)

// replaceFolder replaces the folder from by to in each path of text for whose rest wanted is true.
func replaceFolder(text, from, to string, wanted func(rest string) bool) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, from)
		if out.WriteString(before); !found {
			return out.String()
		}
		rest := pathRest.FindString(after)
		if (rest == "" || rest[0] == '/') && flagOrGap.MatchString(out.String()) && wanted(path.Clean("."+rest)) {
			out.WriteString(to)
		} else {
			out.WriteString(from)
		}
		text = after
	}
}

// redirect leads the paths in a config's text to the side's own.
func (s *Side) redirect(text string) string { return s.redirectIf(text, s.checkout.holdsCode) }

func (s *Side) redirectIf(text string, wanted func(rest string) bool) string {
	for _, alias := range s.checkout.aliases(text) {
		text = replaceFolder(text, alias, s.Dir.Root(), func(rest string) bool {
			return filepath.IsLocal(rest) && !s.Dir.Contains(filepath.Join(alias, rest)) && wanted(rest)
		})
	}
	for _, shared := range s.cargoDirs {
		text = replaceFolder(text, shared, s.cargoDir(), func(string) bool { return true })
	}
	return text
}

// redirectEnv leaves alone what is not in the trees, where the machine's own
// variables may keep tools and caches.
func (s *Side) redirectEnv(env environ.Env) environ.Env {
	env = env.Redirect(s.Checkout, s.Dir.Root())
	for name, value := range env {
		env[name] = s.redirectIf(value, s.checkout.tracks)
	}
	return env
}

// Command returns c with its paths into the driver's checkout led to the side's own.
func (s *Side) Command(c config.Command) config.Command {
	c = slices.Clone(c)
	for i, step := range c {
		c[i] = config.Step{Shell: s.redirect(step.Shell)}
		for _, arg := range step.Argv {
			c[i].Argv = append(c[i].Argv, s.redirect(arg))
		}
	}
	return c
}

func (s *Side) redirectEntry(k *config.Kernel) *config.Kernel {
	k = new(*k)
	for _, c := range []*config.Command{&k.Compile, &k.Testcase, &k.Bench, &k.Prof} {
		*c = s.Command(*c)
	}
	if k.Serving != nil {
		k.Serving = new(*k.Serving)
		k.Serving.Server = s.Command(k.Serving.Server)
	}
	return k
}
