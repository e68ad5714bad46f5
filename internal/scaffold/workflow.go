package scaffold

import "slices"

const workflow = `name: Magpie

# Add no paths filter: a required check that never starts blocks the merge for
# ever. Magpie passes at once when no kernel changed.
on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write # for the comment
  checks: write

# A new push cancels the run for the last one.
concurrency:
  group: magpie-${{ github.ref }}
  cancel-in-progress: true

jobs:
  magpie:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: org/magpie-action@v1
`

const onCPU = `        # The kernels run in the action's container. To run them on a Ray cluster:
        # with:
        #   ray-address: ${{ secrets.RAY_ADDRESS }}
        #   ray-token: ${{ secrets.RAY_TOKEN }}
`

const onGPU = `        # The action's container has no GPU, so the kernels run on a Ray cluster that
        # the runner can reach. Set RAY_ADDRESS to its dashboard's URL, such as
        # http://head:8265, and RAY_TOKEN if it asks for one.
        with:
          executor: ray
          ray-address: ${{ secrets.RAY_ADDRESS }}
          ray-token: ${{ secrets.RAY_TOKEN }}
`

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
		return workflow + onGPU
	}
	return workflow + onCPU
}
