package scaffold

import "slices"

const workflow = `name: Kernels

# Add no paths filter: a required check that never starts blocks the merge for
# ever. Magpie passes at once when no kernel changed.
on:
  pull_request:
  merge_group:

permissions:
  contents: read
  checks: write
  pull-requests: write # for the comment

# A new push cancels the run for the last one.
concurrency:
  group: kernels-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
`

const inContainer = `      # The kernels run in the action's container, which has gcc, g++ and make.
      - uses: org/magpie-action@v1
`

const onRunner = `      # The container of org/magpie-action@v1 has only gcc, g++ and make. This form
      # uses the runner's tools, and does not isolate the kernels from the runner.
      # Install whatever else they need in a step before it.
      - uses: org/magpie-action/action@v1
`

const onRay = `      # The action's container has no GPU, so the kernels run on a Ray cluster that
      # the runner can reach. Set the variable RAY_ADDRESS to its dashboard's URL,
      # such as http://head:8265, and the secret RAY_TOKEN if it asks for one.
      - uses: org/magpie-action@v1
        with:
          executor: ray
          ray-address: ${{ vars.RAY_ADDRESS }}
          ray-token: ${{ secrets.RAY_TOKEN }}
`

// The steps that install what GitHub's runner lacks.
const (
	installGoogleBenchmark = `      - run: sudo apt-get update && sudo apt-get install --yes libbenchmark-dev
`
	installPytest = `      - uses: actions/setup-python@v5
        with:
          python-version: "3.x"
      - run: python3 -m pip install pytest pytest-benchmark setuptools
`
)

// NeedsGPU reports whether any kernel runs on a GPU.
func (p *Plan) NeedsGPU() bool {
	kernels := p.Kernels
	if len(kernels) == 0 {
		kernels = []Kernel{p.example}
	}
	return slices.ContainsFunc(kernels, func(k Kernel) bool { return k.kind != "cpu" })
}

// Workflow returns the text of a GitHub workflow that gates pull requests.
func (p *Plan) Workflow() string {
	if p.NeedsGPU() {
		return workflow + onRay
	}
	text, action := workflow, inContainer
	var installed []string
	for _, k := range p.Kernels {
		if k.onRunner || k.install != "" {
			action = onRunner
		}
		if !slices.Contains(installed, k.install) {
			installed = append(installed, k.install)
			text += k.install
		}
	}
	return text + action
}
