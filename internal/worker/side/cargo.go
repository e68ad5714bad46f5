package side

import (
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/tree"
)

// Cargo takes two trees that build in one folder for the same project. A variable
// overrides its config files, which hold the same settings under build.
var (
	cargoVars    = []string{"CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"}
	cargoSetting = regexp.MustCompile(`(?m)^[^#\n]*?\b(target|build)-dir"?\s*=\s*["']([^"']*)`)
)

// cargoDir is where the side builds in place of a folder that both would share.
func (s *Side) cargoDir() string { return filepath.Join(s.Dir.Root(), "target") }

// ownCargoDirs returns env with Cargo's variables led into the side.
func (s *Side) ownCargoDirs(env environ.Env) environ.Env {
	for _, name := range cargoVars {
		if dir := env[name]; strings.HasPrefix(dir, "{cargo-cache-home}") || filepath.IsAbs(dir) && !s.Dir.Contains(dir) {
			env[name] = s.cargoDir()
		}
	}
	return env
}

// overrideCargo sets the variables that keep Cargo from building where its config
// files, or the machine's variables, would have both sides build.
func (s *Side) overrideCargo(ctx context.Context, files []tree.File) error {
	if !slices.ContainsFunc(files, func(f tree.File) bool { return path.Base(f.Path) == "Cargo.toml" }) {
		return nil
	}
	dirs := environ.Env{} // by variable; a later setting wins
	read := func(config []byte, from string) {
		for _, m := range cargoSetting.FindAllStringSubmatch(string(config), -1) {
			dir := strings.NewReplacer("{workspace-root}", s.Dir.Root(), "{cargo-cache-home}", s.Env["CARGO_HOME"]).Replace(m[2])
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(from, dir)
			}
			dirs["CARGO_BUILD_"+strings.ToUpper(m[1])+"_DIR"] = filepath.Clean(dir)
		}
	}
	var homes []string
	for dir := s.Dir.Path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		homes = append(homes, filepath.Join(filepath.Dir(dir), ".cargo"))
	}
	for _, home := range slices.Backward(append(homes, s.Env["CARGO_HOME"])) {
		for _, name := range []string{"/config.toml", "/config"} {
			config, _ := os.ReadFile(home + name)
			read(config, filepath.Dir(home))
		}
	}
	configs := slices.DeleteFunc(slices.Clone(files), func(f tree.File) bool {
		return !strings.HasSuffix("/"+strings.TrimSuffix(f.Path, ".toml"), "/.cargo/config")
	})
	err := s.trees.Read(ctx, configs, func(f tree.File, content io.Reader) error {
		config, err := io.ReadAll(io.LimitReader(content, 1<<20))
		read(config, filepath.Join(s.Dir.Root(), f.Path, "../.."))
		return err
	})
	for _, name := range cargoVars {
		if set := s.Env[name]; set != "" {
			dirs[name] = set
		}
		if dir := dirs[name]; filepath.IsAbs(dir) && !s.Dir.Contains(dir) {
			s.cargoDirs = append(s.cargoDirs, dir)
			s.Env[name] = s.cargoDir()
		}
	}
	return err
}
