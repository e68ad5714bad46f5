package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

// shownAs holds the keys that a report calls by another name.
var shownAs = map[string]string{
	"envs": "env", "timeout_seconds": "timeout", "inferencemax_path": "inferencex_path",
	"text_prompts": "the load", "server_lifecycle": "server_ready_timeout_s",
}

// Whatever the schema lets an entry say, and the loader keeps, must show as a change.
func TestChangedKeysCoverTheSchema(t *testing.T) {
	noticed := map[string]bool{}
	for _, p := range places(loadSchema(t)) {
		parts := strings.Split(p.path, "/")
		if len(parts) < 3 || parts[1] != "kernel" && parts[1] != "benchmark" || parts[2] == "id" {
			continue
		}
		key := parts[2]
		base := mustParse(t, toJSON(t, object{parts[1]: required["/"+parts[1]]}))
		for _, v := range sampleValues(p) {
			head, err := Parse("m.yaml", []byte(toJSON(t, p.with(v))))
			if err != nil || len(head.Kernels) != 1 || head.Kernels[0].ID != base.Kernels[0].ID ||
				reflect.DeepEqual(canonical(base.Kernels[0]), canonical(head.Kernels[0])) {
				continue
			}
			noticed[key] = true
			got := ChangedKeys(base, head, base.Kernels[0].ID)
			if !slices.Contains(got, key) && !slices.Contains(got, shownAs[key]) {
				t.Errorf("%s: %v gave %q", p.path, v, got)
			}
		}
	}
	for _, key := range []string{
		"health_path", "stall_timeout", "gpu_selection", "runner_type", "prof_command", "server_lifecycle", "gpu_arch", "hf_cache_path",
	} {
		if !noticed[key] {
			t.Errorf("no value of %s was tried", key)
		}
	}
}

func TestChangedKeys(t *testing.T) {
	file := func(top, entry string) *File {
		return mustParse(t, top+"\nkernel:\n  <<: {id: k, testcase_command: t}\n  "+entry)
	}
	const builds = "builds: {lib: make}"
	base := file(builds, "")
	for _, c := range []struct {
		a, b *File
		want string
	}{
		{base, file(builds, "build: lib\n  cpus: 1"), "build cpus"},
		{base, file(builds, `bench_pattern: '(?P<value>\d+) (?P<unit>s)'`), "bench_pattern"},
		{base, file(builds, "arch: gfx942"), "compiling.enable_default_compile arch"},
		{base, file("correctness: {atol: 1, equal_nan: true}", ""), "atol equal_nan"},
		{base, file("latency: {rep_ms: 1, n_retries: 2}", ""), "latency"},
		{base, mustParse(t, "benchmark: {id: k, model: m}"), "type testcase_command timeout benchmark"},
		{file(builds, "build: lib"), file("builds: {lib: ninja}", "build: [lib]"), "builds.lib"},
		{base, file("builds: {lib: ninja}", ""), ""},
		{base, file("compiling: {arch: gfx942}", ""), ""},
		{nil, base, ""},
	} {
		if got := strings.Join(ChangedKeys(c.a, c.b, "k"), " "); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
	for _, same := range []string{
		"timeout: 600s", "env: {}", "paths: []", "bench_format: auto", "working_dir: ./", "equal_nan: false", "compare_outputs: true",
	} {
		if got := ChangedKeys(base, file(builds, same), "k"); got != nil {
			t.Errorf("%s changed %v", same, got)
		}
	}
}
