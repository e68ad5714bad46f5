package config

import "testing"

func TestCheckInstall(t *testing.T) {
	for shared, lines := range map[bool][]string{
		true: {
			"pip install .", "uv pip install -e python", "pip install -ve .", "pip install -e.", `pip install ".[dev]"`,
			"pip3.11 -q install ./python", `pip install "${MAGPIE_ROOT}"/python`, "pip install \\\n  -e .", "(cd build && pip install ..)",
			"pip install -r ./requirements.txt .", "pip install dist/*.whl", "python setup.py -q build_ext develop",
		},
		false: {
			"pip install numpy && make -C .", "pip install -r ./requirements.txt", "pip install -f ./wheels torch", "pip install distro",
			"pip install -e git+https://example.com/x", "pip install --target out .", "python setup.py build_ext -i && make install",
		},
	} {
		for _, line := range lines {
			if err := CheckInstall(Command{{Shell: line}}, false); shared != (err != nil) {
				t.Errorf("%q: got %v, want an error: %v", line, err, shared)
			}
		}
	}
}

func TestABuildsVenvCoversItsKernels(t *testing.T) {
	f := mustParse(t, kernel("build: lib", "compile_command: pip install -e ./ops")+"builds: {lib: {command: pip install -e ., venv: true}}")
	if len(f.Warnings) > 0 {
		t.Errorf("got %q", f.Warnings)
	}
}
