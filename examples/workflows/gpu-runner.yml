# The gate on a self-hosted runner's own GPU. A Docker action has none, so this
# uses the composite action. Kernels run as the runner's user: use it only where
# you trust everyone who can open a pull request.
name: Kernels
on:
  pull_request:
  merge_group:

permissions:
  contents: read
  checks: write
  pull-requests: write

concurrency:
  group: kernels-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: [self-hosted, linux] # add the label of your GPU runners
    steps:
      - uses: org/magpie-action/action@v1
