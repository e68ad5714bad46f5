package serve

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/org/magpie-action/internal/amd"
	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/environ"
	"github.com/org/magpie-action/internal/worker/proc"
	"github.com/org/magpie-action/internal/worker/program"
)

// This file holds each framework's command line and variables, which are those
// of AMD's Magpie.

// environment returns the server's variables for one start.
func (l *Launch) environment(b Batch) (environ.Env, error) {
	port, err := freePort(l.Env["PORT"])
	env := l.defaults(b).With(l.Env).With(map[string]string{
		"PORT": port, "MODEL": l.model(), "PRECISION": l.Precision,
		"RESULT_DIR": l.Results, "RESULT_FILENAME": strings.TrimSuffix(amd.ResultFile, ".json"),
	})
	// Profilers are off unless this start is for them.
	for _, name := range []string{"VLLM_TORCH_PROFILER_DIR", "SGLANG_TORCH_PROFILER_DIR", "PROFILE"} {
		delete(env, name)
	}
	if b.Traces != "" {
		env["PROFILE"] = "1"
		env["VLLM_TORCH_PROFILER_DIR"] = b.Traces
		env["SGLANG_TORCH_PROFILER_DIR"] = b.Traces
	}
	if l.Ray != nil {
		if delete(env, "RAY_ADDRESS"); l.spansNodes() {
			env["RAY_ADDRESS"] = cmp.Or(l.Env["RAY_ADDRESS"], l.Ray.Address, "auto")
		}
	}
	if name := l.ExtraArgsVar(); name != "" {
		env[name] = strings.Join(l.withRayFlags(strings.Fields(env[name])), " ")
	}
	return env, err
}

// defaults returns the variables that envs may replace.
func (l *Launch) defaults(b Batch) environ.Env {
	// A chat template, or text for token ids, makes a prompt a little longer.
	const usual, slack = 4096, 128
	longest := usual - slack
	for _, load := range slices.Concat(l.Loads, b.Loads) {
		longest = max(longest, load.InputLen+load.OutputLen)
	}
	env := environ.Env{"TP": strconv.Itoa(l.TP), "MAX_MODEL_LEN": strconv.Itoa(longest + slack)}
	if l.RunnerType != "" {
		env["RUNNER_TYPE"] = l.RunnerType
	}
	if l.NVIDIA || !l.Upstream() || len(l.Server) > 0 {
		return env
	}
	switch l.Framework {
	case config.VLLM:
		env["VLLM_ROCM_USE_AITER"] = "1"
	case config.SGLang:
		env["SGLANG_USE_AITER"] = "1"
		env["SGLANG_AITER_MLA_PERSIST"] = "1"
	}
	if !reclaimsScratchSafely() {
		env["HSA_NO_SCRATCH_RECLAIM"] = "1"
	}
	return env
}

// reclaimsScratchSafely reports whether the firmware of every AMD GPU is known
// to be past the version whose reclaiming crashes RCCL.
func reclaimsScratchSafely() bool {
	const firstGood = 177
	files, _ := filepath.Glob("/sys/class/drm/card*/device/fw_version/mec_fw_version")
	return len(files) > 0 && !slices.ContainsFunc(files, func(file string) bool {
		text, _ := os.ReadFile(file)
		version, _ := strconv.ParseUint(strings.TrimSpace(string(text)), 0, 32)
		return version < firstGood
	})
}

func (l *Launch) spansNodes() bool { return l.Ray != nil && l.Ray.GPUs > 0 && l.TP > l.Ray.GPUs }

// withRayFlags keeps a server that fits the node from joining the cluster, and
// has one that does not spread over it.
func (l *Launch) withRayFlags(args []string) []string {
	switch {
	case l.Ray == nil:
	case l.Framework == config.VLLM && l.spansNodes():
		args = withFlag(args, args, "--distributed-executor-backend", "ray")
	case l.Framework == config.VLLM:
		args = withFlag(args, args, "--distributed-executor-backend", "mp")
	case l.Framework == config.SGLang && l.spansNodes():
		args = withFlag(args, args, "--use-ray")
		args = withFlag(args, args, "--nnodes", strconv.Itoa((l.TP+l.Ray.GPUs-1)/l.Ray.GPUs))
	}
	return args
}

// withFlag adds a flag and its values to args, unless the user's own name it.
func withFlag(args, own []string, flag ...string) []string {
	name := func(arg string) string {
		arg, _, _ = strings.Cut(arg, "=")
		return strings.ReplaceAll(arg, "_", "-")
	}
	if slices.ContainsFunc(own, func(arg string) bool { return name(arg) == name(flag[0]) }) {
		return args
	}
	return append(args, flag...)
}

// command returns the process that starts the server.
func (l *Launch) command(env environ.Env, b Batch) ([]string, error) {
	if len(l.Server) == 0 || l.Server[0].Shell == "" {
		return l.argv(env, b), nil
	}
	argv, err := program.ShellArgv(l.Server[0].Shell)
	if err != nil {
		return nil, program.Crash("server_command " + err.Error())
	}
	return argv, nil
}

// argv returns the command line of a server that needs no shell.
func (l *Launch) argv(env environ.Env, b Batch) (argv []string) {
	if len(l.Server) > 0 {
		for _, arg := range l.Server[0].Argv {
			argv = append(argv, env.Expand(arg))
		}
		return argv
	}
	// The quote marks stay, as in --config={"k":false}.
	extra := strings.Fields(env[l.ExtraArgsVar()])
	model := env["MODEL"]
	port := env["PORT"]
	tp := strconv.Itoa(l.TP)
	length := env["MAX_MODEL_LEN"]
	switch l.Framework {
	case config.VLLM:
		argv = []string{"vllm", "serve", model, "--port", port, "--tensor-parallel-size=" + tp}
		argv = withFlag(argv, extra, "--gpu-memory-utilization", "0.95")
		argv = withFlag(argv, extra, "--max-model-len", length)
		if b.Traces != "" {
			argv = append(argv, "--profiler-config.profiler", "torch", "--profiler-config.torch_profiler_dir", b.Traces)
			for _, option := range []string{"record_shapes", "with_memory", "with_flops", "use_gzip"} {
				argv = append(argv, "--profiler-config.torch_profiler_"+option, "True")
			}
		}
	case config.SGLang:
		argv = []string{"python3", "-m", "sglang.launch_server", "--model-path=" + model, "--host=0.0.0.0", "--port=" + port, "--tensor-parallel-size=" + tp}
		argv = withFlag(argv, extra, "--mem-fraction-static=0.8")
		argv = withFlag(argv, extra, "--disable-radix-cache")
	case config.Atom:
		argv = []string{"python3", "-m", "atom.entrypoints.openai_server", "--model", model, "-tp", tp, "--server-port", port}
		argv = withFlag(argv, extra, "--max-model-len", length)
		if b.Traces != "" {
			argv = append(argv, "--torch-profiler-dir", b.Traces)
		}
	default:
		argv = l.llamaArgv(env, extra)
	}
	if l.TrustRemoteCode && l.Upstream() {
		argv = withFlag(argv, extra, "--trust-remote-code")
	}
	return append(argv, extra...)
}

// llamaArgv gives the server a slot for each request in flight. Its context is
// divided among the slots.
func (l *Launch) llamaArgv(env environ.Env, extra []string) []string {
	const slack = 128
	slots := 1
	length := 0
	for _, load := range l.Loads {
		slots = max(slots, load.Concurrency)
		length = max(length, load.InputLen+load.OutputLen+slack)
	}
	if own, err := strconv.Atoi(l.Env["MAX_MODEL_LEN"]); err == nil {
		length = own
	}
	source := "--hf-repo"
	if strings.HasSuffix(strings.ToLower(env["MODEL"]), ".gguf") {
		source = "--model"
	}
	argv := []string{"llama-server", source, env["MODEL"], "--host", "127.0.0.1", "--port", env["PORT"]}
	if !slices.Contains(extra, "-np") {
		argv = withFlag(argv, extra, "--parallel", strconv.Itoa(slots))
	}
	if !slices.Contains(extra, "-c") {
		argv = withFlag(argv, extra, "--ctx-size", strconv.Itoa(slots*length))
	}
	return argv
}

// Download fetches the model ahead of the first start, whose time it would
// otherwise count in. The server has the last word on a model that is missing.
func (l *Launch) Download(ctx context.Context) {
	model := l.model()
	hf := l.Env.LookPath("hf", l.Dir)
	if _, err := os.Stat(filepath.Join(l.Dir, model)); err == nil || filepath.IsAbs(model) || strings.HasPrefix(model, "-") {
		return
	}
	if hf != "" && model != "" && l.Upstream() && l.External() == "" && len(l.Server) == 0 {
		l.Status("downloading " + model)
		_, _ = proc.Run(ctx, &proc.Spec{Path: hf, Argv: []string{"hf", "download", model}, Dir: l.Dir, Env: l.Env.List(), Timeout: l.Timeout})
	}
}
