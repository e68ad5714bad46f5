# Ten changes of 1% each pass a 5% gate. This finds them, by comparing the
# default branch with the last release every night.
name: Drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      base:
        description: A branch, tag or full SHA. By default, the last release.

permissions:
  contents: read
  checks: write

jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - id: release
        if: ${{ !inputs.base }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tag=$(gh release view --repo "$GITHUB_REPOSITORY" --json tagName --jq .tagName)
          echo "tag=$tag" >>"$GITHUB_OUTPUT"
      - uses: org/magpie-action@v1
        with:
          base: ${{ inputs.base || steps.release.outputs.tag }}
