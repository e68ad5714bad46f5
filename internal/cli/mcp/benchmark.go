package mcp

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/org/magpie-action/internal/config"
	"github.com/org/magpie-action/internal/read/trace"
)

type benchmarkArgs struct {
	Framework   string `json:"framework" jsonschema:"vllm, sglang, atom, llama.cpp, or openai for any other server with that API"`
	Model       string `json:"model" jsonschema:"its id on Hugging Face, or its path"`
	Precision   string `json:"precision,omitempty" jsonschema:"a label for scripts; it quantises nothing"`
	RunMode     string `json:"run_mode,omitempty" jsonschema:"docker, local or ray; by default docker for vllm, sglang and atom"`
	TP          int    `json:"tp,omitempty" jsonschema:"the tensor parallel size"`
	Concurrency int    `json:"concurrency,omitempty" jsonschema:"requests in flight"`
	InputLen    int    `json:"input_len,omitempty" jsonschema:"the most tokens in a prompt"`
	OutputLen   int    `json:"output_len,omitempty" jsonschema:"the most tokens in an answer"`

	TorchProfiler   *bool  `json:"torch_profiler,omitempty" jsonschema:"take an extra run under the profiler; by default for vllm, sglang and atom"`
	SystemProfiler  bool   `json:"system_profiler,omitempty" jsonschema:"no effect"`
	TraceLens       bool   `json:"tracelens,omitempty" jsonschema:"no effect"`
	TraceLensFormat string `json:"tracelens_export_format,omitempty" jsonschema:"no effect"`

	Gap            bool     `json:"gap_analysis_enabled,omitempty" jsonschema:"add the profiled run's table of top kernels; its settings are those of the tool gap_analysis"`
	GapTopK        int      `json:"gap_analysis_top_k,omitempty"`
	GapStartPct    float64  `json:"gap_analysis_start_pct,omitempty"`
	GapEndPct      float64  `json:"gap_analysis_end_pct,omitempty"`
	GapMinDuration float64  `json:"gap_analysis_min_duration_us,omitempty"`
	GapCategories  []string `json:"gap_analysis_categories,omitzero"`
	GapIgnore      []string `json:"gap_analysis_ignore_categories,omitzero"`

	DockerImage     string  `json:"docker_image,omitempty" jsonschema:"by default the framework's image for the GPU"`
	GPUArch         string  `json:"gpu_arch,omitempty" jsonschema:"such as gfx942, to choose the image; by default it is detected"`
	InferenceX      string  `json:"inferencex_path,omitempty" jsonschema:"the folder that holds benchmark_script"`
	HFCache         string  `json:"hf_cache_path,omitempty" jsonschema:"the models' cache, for docker"`
	Script          string  `json:"benchmark_script,omitempty" jsonschema:"an InferenceX script to run in place of Magpie's launcher and load"`
	RunnerType      string  `json:"runner_type,omitempty" jsonschema:"passed on as RUNNER_TYPE"`
	Timeout         float64 `json:"timeout_seconds,omitempty" jsonschema:"for the server's start and the load together"`
	OutputDir       string  `json:"output_dir,omitempty" jsonschema:"the folder in which the run's workspace is made"`
	ExtraEnvs       object  `json:"extra_envs,omitempty" jsonschema:"variables such as EXTRA_VLLM_ARGS, NUM_PROMPTS, or BENCHMARK_BASE_URL to drive a server that is already running"`
	Server          string  `json:"server_command,omitempty" jsonschema:"a line for sh that starts the server on $PORT, in place of the framework's usual one"`
	TrustRemoteCode bool    `json:"trust_remote_code,omitempty" jsonschema:"let the server run the model's own code"`
	Detach          *bool   `json:"detach,omitempty" jsonschema:"return a task_id at once, for the ray_task_ tools; by default only on Ray"`

	RayAddress   string `json:"ray_cluster_address,omitempty" jsonschema:"such as http://head:8265; by default $RAY_ADDRESS"`
	RayStorage   string `json:"ray_shared_storage_path,omitempty" jsonschema:"a folder on the workers for caches and results"`
	RayGPUs      int    `json:"ray_num_gpus,omitempty" jsonschema:"GPUs to reserve; 0 reserves as many as the server needs"`
	RayMultiNode bool   `json:"ray_multi_node,omitempty"`
	RayTotalGPUs int    `json:"ray_total_num_gpus,omitempty"`
	RayNodes     int    `json:"ray_num_nodes,omitempty"`
}

func addBenchmarkTool(s *mcp.Server) {
	gap := trace.DefaultOptions()
	addTool(s, &mcp.Tool{
		Name: "benchmark",
		Description: "Start an LLM server, put a load on it, and return its throughput and latency (TTFT, TPOT, ITL, end to end). " +
			"It is one start, and starts differ in speed, so small differences between two calls may be noise.",
	}, benchmarkArgs{
		Precision: "fp8", TP: 1, Concurrency: 32, InputLen: 1024, OutputLen: 512, TraceLensFormat: "csv",
		GapTopK: gap.TopK, GapEndPct: gap.EndPct, GapCategories: gap.Categories, GapIgnore: gap.Ignore,
		Timeout: 3600, OutputDir: defaultOutputDir, RayTotalGPUs: 8, RayNodes: 1,
	}, benchmark)
}

func benchmark(ctx context.Context, c *call, args benchmarkArgs) (result, error) {
	entry := withoutBlanks(object{
		"framework": args.Framework, "model": args.Model, "precision": args.Precision, "run_mode": args.RunMode,
		"docker_image": args.DockerImage, "gpu_arch": args.GPUArch, "hf_cache_path": args.HFCache,
		"inferencex_path": args.InferenceX, "benchmark_script": args.Script, "runner_type": args.RunnerType,
		"server_command": args.Server, "trust_remote_code": args.TrustRemoteCode, "timeout_seconds": args.Timeout,
	})
	entry["envs"] = args.envs(c)
	args.addProfiling(c, entry)
	sub := subcommand{args: []string{"benchmark"}, configFlag: "--benchmark-config", config: object{"benchmark": entry}}
	sub.addFlag("--output-dir", args.OutputDir)

	mode := strings.ToLower(args.RunMode)
	onRay := mode == "ray" || mode == "" && args.RayAddress != ""
	sub.detach = *cmp.Or(args.Detach, &onRay)
	if onRay {
		sub.addFlag("--ray-address", args.RayAddress)
		entry["run_mode"] = "ray"
		entry["ray_config"] = args.rayConfig(c)
	} else {
		c.warnIgnored("run_mode is not ray", "ray_")
	}
	ownServer := args.Server != "" || !(&config.Serving{Framework: strings.ToLower(args.Framework)}).Upstream()
	if onRay || mode == "local" || mode == "" && args.DockerImage == "" && ownServer {
		c.warnIgnored("run_mode is not docker", "docker_image", "gpu_arch", "hf_cache_path")
	}
	if args.Script == "" {
		c.warnIgnored("there is no benchmark_script", "inferencex_path")
	}
	return c.run(ctx, sub)
}

// envs returns the variables of the benchmark's entry, which describe the load.
func (args benchmarkArgs) envs(c *call) object {
	envs := object{"CONC": args.Concurrency, "ISL": args.InputLen, "OSL": args.OutputLen, "RANDOM_RANGE_RATIO": 0.5}
	if c.givenAmong("tp") != "" { // setting TP asks for GPUs, even for a server that needs none
		envs["TP"] = args.TP
	}
	for name, value := range args.ExtraEnvs {
		name = strings.ToUpper(name)
		c.warnIgnored("extra_envs sets "+name, map[string]string{"TP": "tp", "CONC": "concurrency", "ISL": "input_len", "OSL": "output_len"}[name])
		envs[name] = value
	}
	return envs
}

func (args benchmarkArgs) addProfiling(c *call, entry object) {
	c.warnIgnored("it has none in AMD's Magpie either", "system_profiler")
	c.warnIgnored("run TraceLens yourself, on the workspace's torch_trace", "tracelens", "tracelens_")
	if args.TorchProfiler != nil || args.Gap {
		entry["profiler"] = object{"torch_profiler": object{"enabled": *cmp.Or(args.TorchProfiler, &args.Gap)}}
	}
	switch {
	case args.TorchProfiler != nil && !*args.TorchProfiler:
		c.warnIgnored("torch_profiler is false", "gap_analysis_")
	case !args.Gap:
		c.warnIgnored("gap_analysis_enabled is false", "gap_analysis_")
	default:
		entry["gap_analysis"] = object{
			"enabled": true, "top_k": args.GapTopK, "trace_start_pct": args.GapStartPct, "trace_end_pct": args.GapEndPct,
			"min_duration_us": args.GapMinDuration, "categories": args.GapCategories, "ignore_categories": args.GapIgnore,
		}
	}
}

func (args benchmarkArgs) rayConfig(c *call) object {
	ray := withoutBlanks(object{"shared_storage_path": args.RayStorage})
	if args.RayGPUs != 0 {
		ray["entrypoint_num_gpus"] = args.RayGPUs
	}
	if args.RayMultiNode {
		ray["multi_node"] = true
	}
	if args.RayMultiNode || c.givenAmong("ray_total_num_gpus", "ray_num_nodes") != "" {
		ray["total_num_gpus"] = args.RayTotalGPUs
		ray["num_nodes"] = args.RayNodes
	}
	return ray
}

// withoutBlanks drops the empty strings in o, so that those keys keep their defaults.
func withoutBlanks(o object) object {
	maps.DeleteFunc(o, func(_ string, value any) bool { return value == "" })
	return o
}
