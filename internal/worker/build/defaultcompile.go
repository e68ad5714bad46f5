package build

import (
	"context"
	"encoding/hex"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/blake2b"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker/machine/gpu"
	"github.com/org/magpie-action/internal/worker/side"
	"github.com/org/magpie-action/internal/worker/workspace"
)

// WithDefaultCompile returns the entry, with a compile line if it is to get the default one.
func WithDefaultCompile(ctx context.Context, s *side.Side, entry *config.Kernel) (*config.Kernel, error) {
	if !entry.CompilesByDefault() {
		return entry, nil
	}
	sources, err := sourcesToCompile(s, entry)
	if err != nil {
		return nil, err
	}
	archs := entry.Archs()
	if len(archs) == 0 {
		arch := detectArch(ctx, s.MachineEnv.Overlay(entry.Env), entry.Type)
		if arch == "" {
			return nil, noArch(ctx, entry.Type)
		}
		archs = []string{arch}
	}
	output := outputStem(entry.SourceFiles) + ".out"
	if entry.CompileOnly() {
		// Another kernel may build the same sources, to run them or for other GPUs.
		output = outputStem(entry.SourceFiles) + "." + workspace.Digest(archs, entry.Env)[:8] + ".so"
	}
	compiled := *entry
	compiled.Compile = config.Command{{Argv: slices.Concat(compileLine(entry, archs), sources, []string{"-o", output})}}
	if entry.Type == "hip" && s.Env["HIP_PLATFORM"] == "" {
		// Left to guess on a machine that has nvcc too, hipcc may call that.
		compiled.Env = environ.Env{"HIP_PLATFORM": "amd"}.With(entry.Env)
	}
	return &compiled, nil
}

func noArch(ctx context.Context, kind string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	found := "rocminfo, amd-smi and rocm-smi find"
	example := "gfx942"
	if kind == "cuda" {
		found = "nvidia-smi finds"
		example = "sm_90"
	}
	return usage.Errorf("the default compile line needs an architecture, and %s no GPU on the worker: "+
		"add `arch: %s` to the kernel or the compiling block, or give a compile_command", found, example)
}

// compileLine returns the compiler and its flags.
func compileLine(entry *config.Kernel, archs []string) []string {
	argv := []string{entry.Compiler(), "-O2", "-std=c++17"}
	pic := "-Xcompiler=-fPIC"
	switch {
	case entry.Type == "hip":
		pic = "-fPIC"
		for _, arch := range archs {
			argv = append(argv, "--offload-arch="+arch)
		}
		argv = append(argv, "-g")
	case len(archs) == 1:
		argv = append(argv, "-arch="+archs[0])
	default:
		for _, arch := range archs {
			argv = append(argv, "-gencode=arch=compute_"+strings.TrimPrefix(arch, "sm_")+",code="+arch)
		}
	}
	if entry.CompileOnly() {
		argv = append(argv, "-shared", pic) // so that the sources need no main
	}
	return argv
}

func isHeader(source string) bool {
	return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl"}, path.Ext(source))
}

// sourcesToCompile returns the entry's sources as the compiler is to find them
// from working_dir. AMD's files name them from there or from the root, which
// shows in one that starts with working_dir.
func sourcesToCompile(s *side.Side, entry *config.Kernel) ([]string, error) {
	dir := path.Clean(entry.WorkingDir)
	fromRoot := slices.ContainsFunc(entry.SourceFiles, func(source string) bool { return strings.HasPrefix(path.Clean(source), dir+"/") })
	env := s.EnvWith(entry.Env, nil, false)
	var sources []string
	for _, source := range slices.DeleteFunc(slices.Clone(entry.SourceFiles), isHeader) {
		switch expanded := env.Expand(source); {
		case filepath.IsAbs(expanded) && len(environ.Mentions(expanded)) == 0:
			if _, err := s.Locate("source_files", source, "", env); err != nil {
				return nil, err
			}
		case fromRoot && !filepath.IsAbs(expanded):
			if relative, err := filepath.Rel(dir, source); err == nil {
				source = relative
			}
		}
		if strings.HasPrefix(source, "-") {
			source = "./" + source
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return nil, usage.Errorf("the default compile line has nothing to compile: list the kernel's source_files, or give a compile_command")
	}
	return sources, nil
}

// outputStem names the program as AMD's Magpie does, since testcases run it by that name.
func outputStem(sourceFiles []string) string {
	sources := slices.DeleteFunc(slices.Clone(sourceFiles), isHeader)
	if len(sources) == 1 {
		return strings.TrimSuffix(path.Base(sources[0]), path.Ext(sources[0]))
	}
	h, _ := blake2b.New(8, nil) // it fails only for a size or a key that is too long
	h.Write([]byte(strings.Join(sources, "\x00")))
	return "kernel_" + hex.EncodeToString(h.Sum(nil))
}

// detectedArchs spares each further kernel the second that asking can take.
var detectedArchs sync.Map

func detectArch(ctx context.Context, env environ.Env, kind string) string {
	vendor := gpu.NVIDIA
	if kind == "hip" {
		vendor = gpu.AMD
	}
	key := workspace.Digest(vendor, env)
	if arch, ok := detectedArchs.Load(key); ok {
		return arch.(string)
	}
	arch := gpu.Arch(ctx, env, vendor)
	if arch != "" {
		detectedArchs.Store(key, arch)
	}
	return arch
}
