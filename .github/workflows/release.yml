# Publishes the images, then tags a commit whose actions point at them, then
# publishes the binaries. The major tag that users follow moves last, so a
# release that fails half-way breaks nobody.
name: Release
on:
  workflow_dispatch:
    inputs:
      version:
        description: The tag to make, such as v1.2.3
        required: true

permissions:
  contents: write
  packages: write

concurrency: release

jobs:
  release:
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ inputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Check the version
        run: |
          if ! [[ $VERSION =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]] || git rev-parse --quiet --verify "refs/tags/$VERSION"; then
            echo "::error::the version must be a new tag of the form v1.2.3"
            exit 1
          fi
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: make test-full
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the images
        run: |
          publish() { docker buildx build --push --platform linux/amd64,linux/arm64 --build-arg "VERSION=$VERSION" "$@" .; }
          publish --tag "$IMAGE:$VERSION" --metadata-file "$RUNNER_TEMP/image.json"
          ray=$(cat internal/testkit/raytest/ray-version)
          publish --tag "$IMAGE:$VERSION-ray$ray" --build-arg "RAY_VERSION=$ray"
      - name: Tag a commit that points at them
        run: |
          pinned=$IMAGE@$(jq -r '."containerimage.digest"' "$RUNNER_TEMP/image.json")
          # The runner pulls with no login, so this fails until the package is public.
          docker logout ghcr.io
          docker run --rm "$pinned" --version
          scripts/pin-release.sh "$pinned" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$VERSION"
          git switch --detach
          git add action.yml action/release-url
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit --message "Release $VERSION"
          git tag "$VERSION"
          git push origin "$VERSION"
      - id: binaries
        uses: goreleaser/goreleaser-action@v6
        with:
          version: "~> v2"
          args: release --clean
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - name: Take back a tag that has no binaries
        if: failure() && steps.binaries.outcome == 'failure'
        run: git push --delete origin "$VERSION"
      - name: Move the major tag
        run: git push --force origin "HEAD:refs/tags/${VERSION%%.*}"
