# The gate on pull requests and in the merge queue. Kernels run in the Action's
# container, which suits small CPU kernels. Make the check "Magpie" required.
name: Kernels
on:
  pull_request: # no paths filter: a workflow that is skipped leaves its check pending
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
    runs-on: ubuntu-latest
    steps:
      - uses: org/magpie-action@v1 # needs no checkout
        id: magpie
      - uses: actions/upload-artifact@v4
        if: always() && steps.magpie.outputs.report-json
        with:
          name: magpie-report
          path: magpie-report/
