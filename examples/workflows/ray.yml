# The gate on a Ray cluster, with /magpie commands in comments. The runner must
# be able to reach the cluster. For a public repository, see forks.yml.
name: Kernels
on:
  pull_request:
  merge_group:
  issue_comment:
    types: [created]

permissions:
  contents: read
  checks: write
  pull-requests: write

jobs:
  gate:
    if: github.event_name != 'issue_comment' || (github.event.issue.pull_request && contains(github.event.comment.body, '/magpie'))
    runs-on: ubuntu-latest
    # A push cancels the run for the last push. A comment cancels nothing.
    concurrency:
      group: kernels-${{ github.event.comment.id || github.ref }}
      cancel-in-progress: true
    steps:
      - uses: org/magpie-action@v1
        with:
          ray-address: ${{ vars.RAY_ADDRESS }}
          ray-token: ${{ secrets.RAY_TOKEN }}
