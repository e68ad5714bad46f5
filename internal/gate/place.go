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
	"github.com/org/magpie-action/internal/usage"
	"github.com/org/magpie-action/modes"
)

// A part is those of a task's entries that run in the same place.
type part struct {
	opts executor.Options
	// gpus is how many GPUs each of its servers takes.
	gpus int
	task modes.Task
}

// divide keeps a task whole where it can, so that its builds are shared. A
// benchmark may have a place of its own, and on Ray its GPUs are not kept
// waiting while kernels are measured.
func (c *change) divide(task *modes.Task) ([]part, error) {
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
	k, trusted := c.policy.Kernel(head.ID)
	if trusted = trusted && k.Serving != nil; !trusted {
		// A new benchmark chooses no cluster, and nothing of this machine to mount.
		k, k.Serving = head, new(*head.Serving)
		place := k.Serving.Place
		k.Serving.Place = config.Place{}
		if unplaced && place.RunMode != onRay {
			k.Serving.Place = config.Place{RunMode: place.RunMode, DockerImage: place.DockerImage, GPUArch: place.GPUArch}
		}
	}
	s := k.Serving
	mode := s.Place.RunMode
	// AMD's default is for a server that comes from an image, and not from the tree.
	fromImage := s.Upstream() && len(s.Server)+len(k.Compile)+len(k.Builds) == 0 && k.Env[config.BaseURLVar] == ""
	if mode == "" && unplaced && (s.Place.DockerImage != "" || fromImage && c.rep.Mode == modes.Benchmark) {
		mode = inDocker
	}
	file.Environment = cmp.Or(strings.Replace(mode, inDocker, inContainer, 1), file.Environment)
	file.Container.Image = cmp.Or(s.Place.DockerImage, file.Container.Image)
	file.Container.Network = file.Container.Network || c.policy.Environment != inContainer
	opts, err := c.Where.Options(&file, c.Framework)
	if opts.Ray != nil && s.Place.Ray != nil {
		file.Ray = c.limitRay(s.Place.Ray)
		opts, err = c.Where.Options(&file, c.Framework)
	}
	if opts.Container != nil {
		err = equip(opts.Container, s, trusted)
	}
	return opts, err
}

// inDocker is run_mode's word for a container.
const inDocker = "docker"

// equip gives a container what a server needs.
func equip(c *config.Container, s *config.Serving, mayMount bool) error {
	c.SharedMemory = true
	if c.Images = defaultImages[s.Framework]; s.Place.GPUArch != "" {
		c.Image, c.Images = cmp.Or(c.Image, c.Images[s.Place.GPUArch]), nil
	}
	if c.Image == "" && len(c.Images) == 0 {
		return usage.Errorf("there is no usual image of %s for this GPU: set docker_image, or run_mode: local", s.Framework)
	}
	if !mayMount {
		return nil
	}
	home, _ := os.UserHomeDir()
	cache := cmp.Or(s.Place.HFCachePath, os.Getenv("HF_HOME"), "~/.cache/huggingface")
	if rest, ok := strings.CutPrefix(cache, "~/"); ok {
		cache = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(cache) {
		return usage.Errorf("hf_cache_path is %q: give a full path", cache)
	}
	// Without it, every run would download the model again.
	if err := os.MkdirAll(cache, 0o777); err != nil {
		return usage.Errorf("hf_cache_path: %w", err)
	}
	c.Mounts, c.Env = []string{cache}, map[string]string{"HF_HOME": cache}
	if _, err := os.Stat(s.Model); err == nil && filepath.IsAbs(s.Model) {
		c.Mounts = append(c.Mounts, s.Model+":"+s.Model+":ro")
	}
	if scripts := cmp.Or(s.InferenceX, os.Getenv(config.InferenceXVar)); s.Script != "" && filepath.IsAbs(scripts) {
		c.Mounts, c.Env[config.InferenceXVar] = append(c.Mounts, scripts), scripts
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
