package gate

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/org/magpie-action/executor"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/internal/worker"
	"github.com/org/magpie-action/internal/worker/serving/serve"
)

// A part is those of a task's entries that run in the same place.
type part struct {
	opts executor.Options
	// gpus is how many GPUs each of its servers takes.
	gpus int
	task worker.Task
}

// divide keeps a task whole where it can, so that its builds are shared. A
// benchmark may have a place of its own, and on Ray its GPUs are not kept
// waiting while kernels are measured.
func (c *change) divide(task *worker.Task) ([]part, error) {
	var parts []part
	for _, k := range task.Kernels {
		p := part{task: *task}
		var err error
		if s := k.Base.Serving; s != nil && k.Head != nil {
			p.gpus = max(s.GPUs, k.Head.Serving.GPUs)
			p.opts, err = c.placeServer(*k.Head)
		} else {
			p.opts, err = c.Where.Options(c.policy, c.Framework)
		}
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(parts, func(other part) bool {
			return reflect.DeepEqual(other.opts, p.opts) && (p.opts.Ray == nil || other.gpus == p.gpus)
		})
		if i < 0 {
			i, p.task.Kernels = len(parts), nil
			parts = append(parts, p)
		}
		parts[i].task.Kernels, parts[i].gpus = append(parts[i].task.Kernels, k), max(parts[i].gpus, p.gpus)
	}
	return parts, nil
}

// placeServer works out where a benchmark runs. Its run_mode comes between the
// request and the rest of the file.
func (c *change) placeServer(head config.Kernel) (executor.Options, error) {
	file := *c.policy
	unplaced := file.Environment == "" && file.Ray == nil && len(file.Targets) == 0
	online := file.Environment != inContainer
	k, trusted := c.policy.Kernel(head.ID)
	if trusted = trusted && k.Serving != nil; !trusted {
		// A new benchmark chooses no cluster, and nothing of this machine to mount. Nor
		// does it leave the place that holds the kernels, or gain a network there.
		usual, err := c.Where.Options(c.policy, c.Framework)
		if err != nil {
			return usual, err
		}
		k, k.Serving = head, new(*head.Serving)
		place := k.Serving.Place
		k.Serving.Place, online = config.Place{}, usual.Container == nil
		switch {
		case usual.Container != nil && usual.Container.Image == "":
			k.Serving.Place = config.Place{DockerImage: place.DockerImage, GPUArch: place.GPUArch}
		case usual.Container == nil && usual.Ray == nil && unplaced && place.RunMode != onRay:
			k.Serving.Place = config.Place{RunMode: place.RunMode, DockerImage: place.DockerImage, GPUArch: place.GPUArch}
		}
	}
	s := k.Serving
	mode := s.Place.RunMode
	once, built := c.rep.Mode == worker.Benchmark, len(k.Compile)+len(k.Builds) > 0
	// AMD's default is for a server that comes from an image, and not from the tree.
	if mode == "" && unplaced && (s.Place.DockerImage != "" || once && !built && s.Upstream() && len(s.Server) == 0) {
		mode = inDocker
	}
	file.Environment = cmp.Or(strings.Replace(mode, inDocker, inContainer, 1), file.Environment)
	file.Container.Image = cmp.Or(s.Place.DockerImage, file.Container.Image)
	file.Container.Network = file.Container.Network || online
	opts, err := c.Where.Options(&file, c.Framework)
	if opts.Ray != nil && s.Place.Ray != nil {
		file.Ray = c.limitRay(s.Place.Ray)
		opts, err = c.Where.Options(&file, c.Framework)
	}
	switch {
	case opts.Container == nil:
	case once && !built && cmp.Or(k.Env[config.BaseURLVar], os.Getenv(config.BaseURLVar)) != "":
		// Only our own load would run in it, and could not reach this machine's loopback.
		opts.Container = nil
	default:
		if err = chooseImage(opts.Container, s); err == nil && trusted {
			err = c.mountFor(opts.Container, k)
		}
	}
	return opts, err
}

// inDocker is run_mode's word for a container.
const inDocker = "docker"

// chooseImage falls back on the usual image of the framework.
func chooseImage(box *config.Container, s *config.Serving) error {
	box.SharedMemory = true
	if box.Images = defaultImages[s.Framework]; s.Place.GPUArch != "" {
		box.Image, box.Images = cmp.Or(box.Image, box.Images[s.Place.GPUArch]), nil
	}
	if box.Image == "" && len(box.Images) == 0 {
		return usage.Errorf("there is no usual image of %s for this GPU: set docker_image, or run_mode: local", s.Framework)
	}
	return nil
}

// mountFor shows a container the files of this machine that a server needs.
func (c *change) mountFor(box *config.Container, k config.Kernel) error {
	s, own := k.Serving, environ.Parse(os.Environ()).Clean(c.policy.PassEnv)
	env := own.Overlay(k.Env)
	cache := env.Expand(cmp.Or(s.Place.HFCachePath, own["HF_HOME"], "~/.cache/huggingface"))
	if rest, ok := strings.CutPrefix(cache, "~/"); ok {
		cache = filepath.Join(own["HOME"], rest)
	}
	if !filepath.IsAbs(cache) {
		return usage.Errorf("hf_cache_path is %q: give a full path", cache)
	}
	// Without it, every run would download the model again.
	if err := os.MkdirAll(cache, 0o777); err != nil {
		return usage.Errorf("hf_cache_path: %w", err)
	}
	box.Mounts, box.Env = []string{cache}, map[string]string{"HF_HOME": cache}
	for _, name := range environ.Mentions(s.Model + " " + s.InferenceX) {
		if value, set := own[name]; set && name != "HF_HOME" && name != "HOME" {
			box.Env[name] = value // so that the path is the same inside
		}
	}
	if model := env.Expand(s.Model); filepath.IsAbs(model) {
		if _, err := os.Stat(model); err == nil { // or else it is the image's own
			box.Mounts = append(box.Mounts, model+":"+model+":ro")
		}
	}
	if s.Script == "" {
		return nil
	}
	if scripts := cmp.Or(env.Expand(s.InferenceX), env[config.InferenceXVar]); filepath.IsAbs(scripts) {
		box.Mounts, box.Env[config.InferenceXVar] = append(box.Mounts, scripts), scripts
	}
	// InferenceX's scripts write there, whatever they are told.
	dir, _ := filepath.Abs(c.Dir)
	if c.Results != "" && dir != serve.ScriptResults {
		box.Mounts = append(box.Mounts, c.Results+":"+serve.ScriptResults)
	}
	return nil
}

// defaultImages holds the images of AMD's Magpie, by framework and GPU.
var defaultImages = map[string]map[string]string{
	config.VLLM:   withNVIDIA("vllm/vllm-openai:v0.19.1", "vllm/vllm-openai-rocm:v0.19.1", "vllm/vllm-openai-rocm:v0.19.1"),
	config.SGLang: withNVIDIA("lmsysorg/sglang:v0.5.8-cu130-amd64-runtime", "lmsysorg/sglang:v0.5.12-rocm720-mi30x", "lmsysorg/sglang:v0.5.12-rocm720-mi35x"),
	config.Atom:   {"gfx942": "rocm/atom:latest", "gfx950": "rocm/atom:latest"},
}

func withNVIDIA(nvidia, gfx942, gfx950 string) map[string]string {
	return map[string]string{"sm_80": nvidia, "sm_90": nvidia, "sm_100": nvidia, "gfx942": gfx942, "gfx950": gfx950}
}
