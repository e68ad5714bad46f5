package action

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sethvargo/go-githubactions"
	"gopkg.in/yaml.v3"
)

type metadata struct {
	Inputs  map[string]struct{ Description, Default string }
	Outputs map[string]struct{ Description string }
	Runs    struct{ Steps []struct{ Env files } }
	// A workflow has jobs in place of the rest.
	Jobs map[string]struct {
		Steps []struct {
			Uses string
			With files
		}
	}
}

func readMetadata(t *testing.T, path string) (m metadata) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, yaml.Unmarshal(data, &m))
	return m
}

// GitHub has no way to share inputs, so they are declared in several places.
func TestInputsAgreeEverywhere(t *testing.T) {
	docker, composite := readMetadata(t, "../action.yml"), readMetadata(t, "action.yml")
	delete(composite.Inputs, "binary")
	if diff := cmp.Diff(docker.Inputs, composite.Inputs) + cmp.Diff(docker.Outputs, composite.Outputs); diff != "" {
		t.Errorf("(-docker +composite):\n%s", diff)
	}
	manual, err := os.ReadFile("../docs/action.md")
	must(t, err)

	var read []string
	readInputs(githubactions.New(githubactions.WithGetenv(func(variable string) string {
		name := strings.ToLower(strings.TrimPrefix(variable, "INPUT_"))
		read = append(read, name)
		if got := composite.Runs.Steps[1].Env[variable]; got != "${{ inputs."+name+" }}" {
			t.Errorf("the composite action sets %s to %q", variable, got)
		}
		wantIn(t, string(manual), "\n| `"+name+"` |")
		return ""
	})))
	if diff := cmp.Diff(slices.Sorted(maps.Keys(docker.Inputs)), slices.Sorted(slices.Values(read))); diff != "" {
		t.Errorf("(-declared +read):\n%s", diff)
	}
}

// actionlint cannot check the inputs of an action that is named by its repository.
func TestExamplesUseRealInputs(t *testing.T) {
	declared, used := readMetadata(t, "../action.yml").Inputs, 0
	paths, _ := filepath.Glob("../examples/workflows/*.yml")
	for _, path := range paths {
		for _, job := range readMetadata(t, path).Jobs {
			for _, step := range job.Steps {
				for name := range step.With {
					if !strings.HasPrefix(step.Uses, "org/magpie-action") {
						continue
					}
					used++
					if _, ok := declared[name]; !ok {
						t.Errorf("%s: there is no input %s", path, name)
					}
				}
			}
		}
	}
	if used == 0 {
		t.Error("no example sets an input")
	}
}

func TestInstallerChecksTheChecksum(t *testing.T) {
	dir := t.TempDir()
	script, err := os.ReadFile("install.sh")
	must(t, err)
	for name, text := range (files{"install.sh": string(script), "release-url": "file://" + dir, "magpie": "the program"}) {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	name := fmt.Sprintf("magpie_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH)
	archive, err := exec.Command("tar", "-czf", "-", "-C", dir, "magpie").Output()
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, name), archive, 0o644))

	install := func(listed []byte) (string, error) {
		must(t, os.WriteFile(dir+"/checksums.txt", fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(listed), name), 0o644))
		cmd := exec.Command("bash", "-c", `bash install.sh && cat "$(cut -d= -f2 output)"`)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "RUNNER_TEMP=" + dir, "GITHUB_OUTPUT=" + dir + "/output"}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	if out, err := install([]byte("other")); err == nil || !strings.Contains(out, "does not match") {
		t.Errorf("with the wrong checksum: %v: %s", err, out)
	}
	if out, err := install(archive); err != nil || out != "the program" {
		t.Errorf("with the right checksum: %v: %s", err, out)
	}
}
