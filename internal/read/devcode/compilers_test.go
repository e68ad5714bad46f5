package devcode

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/org/magpie-action/internal/testkit"
)

// build runs a script in a new folder that holds the test's sources, and returns both.
func build(t *testing.T, tools, script string) (dir, output string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range map[string][]byte{
		"k.cu": fixture(t, "kernels.cu"),
		"main.cu": []byte(`#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif
namespace { __global__ void hidden(int *x) { *x = 1; } }
static __global__ void local(int *x) { *x = 2; }
int main() { hidden<<<1, 1>>>(nullptr); local<<<1, 1>>>(nullptr); }
`),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "HIP_PLATFORM=amd", "PATH="+filepath.Join(tools, "bin")+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir, string(out)
}

// claims gathers what a compiler said, by architecture and name.
type claims map[string]Usage

func (c claims) add(arch, symbol string, metrics []string, values []string) {
	name, _ := demangled(symbol)
	if c[arch+" "+name] == nil {
		c[arch+" "+name] = Usage{}
	}
	for i, metric := range metrics {
		c[arch+" "+name][metric], _ = strconv.ParseInt(values[i], 10, 64)
	}
}

// check requires each file to have the kernels, and the metrics, that were claimed.
func (c claims) check(t *testing.T, kernels, metrics int, dir string, names ...string) {
	t.Helper()
	if len(c) != kernels {
		t.Fatalf("the compiler told of %d kernels, want %d: %v", len(c), kernels, c)
	}
	for _, name := range names {
		file, err := ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		all := usages(file)
		for function, want := range c {
			got := Usage{}
			for metric := range want {
				if value, ok := all[function][metric]; ok {
					got[metric] = value
				}
			}
			if diff := cmp.Diff(want, got); diff != "" || len(want) != metrics {
				t.Errorf("%s, %s: %v (-compiler +read):\n%s", name, function, want, diff)
			}
		}
	}
}

func TestAgainstNVCC(t *testing.T) {
	dir, out := build(t, testkit.Heavy(t, "cuda"), `
archs="-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_90a,code=sm_90a -gencode=arch=compute_120,code=sm_120"
nvcc $archs -Xptxas -v -Xcompiler -fPIC -c k.cu
nvcc $archs -Xptxas -v -Xcompiler -fPIC -Xfatbin -compress-all --compress-mode=speed -c main.cu
nvcc $archs k.o main.o -o program
nvcc $archs -shared k.o main.o -o lib.so
strip lib.so
ar rcs lib.a k.o main.o
cuobjdump -res-usage program`)
	said := claims{}
	ptxas := regexp.MustCompile(`entry function '(\S+)' for '(\w+)'\n.*\n\s*(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads\n.*Used (\d+) registers`)
	for _, m := range ptxas.FindAllStringSubmatch(out, -1) {
		said.add(m[2], m[1], []string{Scratch, SpillStores, SpillLoads, Registers}, m[3:])
	}
	arch := ""
	for _, m := range regexp.MustCompile(`arch = (\w+)|Function (\S+):\n.* SHARED:(\d+)`).FindAllStringSubmatch(out, -1) {
		if m[1] != "" {
			arch = m[1]
		} else {
			said.add(arch, m[2], []string{Shared}, m[3:])
		}
	}
	said.check(t, 3*7, 5, dir, "program", "lib.so", "lib.a")
}

// Private symbols carry a hash of their source's path, and the sides' paths differ.
func TestSeparateCompilationInTwoPlaces(t *testing.T) {
	var sides [2][]Function
	for i := range sides {
		dir, _ := build(t, testkit.Heavy(t, "cuda"), `nvcc -arch=sm_90 -rdc=true "$PWD/main.cu" -o program`)
		file, err := ReadFile(filepath.Join(dir, "program"))
		if err != nil || usages(file)["sm_90 local"] == nil || usages(file)["sm_90 (anonymous namespace)::hidden"] == nil {
			t.Fatalf("got %+v, %v", file, err)
		}
		sides[i] = file.Functions
	}
	for _, p := range Compare(sides[0], sides[1]) {
		if p.Differs() {
			t.Errorf("%s: %+v and %+v", p.Name, p.Base, p.Head)
		}
	}
}

func TestAgainstHIPCC(t *testing.T) {
	dir, out := build(t, testkit.Heavy(t, "hip"), `
archs="--offload-arch=gfx90a --offload-arch=gfx908"
hipcc $archs -O2 -fPIC -save-temps -c k.cu main.cu
hipcc $archs k.o main.o -o program
hipcc $archs -shared k.o main.o -o lib.so
strip lib.so
ar rcs lib.a k.o main.o
cat *-gfx*.s`)
	said, arch := claims{}, ""
	assembly := regexp.MustCompile(`\.amdgcn_target "amdgcn-amd-amdhsa--(\w+)|\.amdhsa_kernel (\S+)(?s:.*?)` +
		`; NumSgprs: (\d+)\n.*\n; NumAgprs: (\d+)\n; TotalNumVgprs: (\d+)\n; ScratchSize: (\d+)(?s:.*?); LDSByteSize: (\d+)`)
	for _, m := range assembly.FindAllStringSubmatch(out, -1) {
		if m[1] != "" {
			arch = m[1]
		} else {
			said.add(arch, m[2], []string{SGPRs, AGPRs, VGPRs, Scratch, Shared}, m[3:])
		}
	}
	counts := regexp.MustCompile(`\.amdgcn_target "amdgcn-amd-amdhsa--(\w+)|\.sgpr_spill_count: (\d+)\n\s*\.symbol: +(\S+)\.kd(?s:.*?)\.vgpr_spill_count: (\d+)`)
	for _, m := range counts.FindAllStringSubmatch(out, -1) {
		if m[1] != "" {
			arch = m[1]
		} else {
			said.add(arch, m[3], []string{SGPRSpills, VGPRSpills}, []string{m[2], m[4]})
		}
	}
	said.check(t, 2*7, 7, dir, "program", "lib.so", "lib.a")
}
