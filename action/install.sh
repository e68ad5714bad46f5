#!/usr/bin/env bash
# Finds, downloads or builds magpie for the composite action, and sets the
# step's output "path".
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)

fail() {
  echo "::error::$*"
  exit 2
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum "$1"; else shasum -a 256 "$1"; fi | cut -d' ' -f1
}

# download fetches the binary from the release whose URL is $1 into the folder $2.
download() {
  local arch archive file
  case $(uname -m) in
  x86_64) arch=amd64 ;;
  aarch64 | arm64) arch=arm64 ;;
  *) fail "no release is built for $(uname -m): build magpie and set the input binary" ;;
  esac
  archive=magpie_$(uname -s | tr '[:upper:]' '[:lower:]')_$arch.tar.gz
  for file in "$archive" checksums.txt; do
    curl --fail --silent --show-error --location --retry 3 --output "$2/$file" "$1/$file" ||
      fail "cannot download $1/$file: put magpie on the runner and set the input binary"
  done
  grep -qxF "$(sha256 "$2/$archive")  $archive" "$2/checksums.txt" || fail "$archive does not match the release's checksum"
  tar -xzf "$2/$archive" -C "$2" magpie
}

if [ -n "${MAGPIE_BINARY:-}" ]; then
  path=$(command -v "$MAGPIE_BINARY") || fail "the input binary is $MAGPIE_BINARY, which is not a program on this runner"
else
  dir=$(mktemp -d "$RUNNER_TEMP/magpie.XXXXXX")
  path=$dir/magpie
  # Only a release's commit has this file.
  if [ -f "$here/release-url" ]; then
    download "$(cat "$here/release-url")" "$dir"
  elif command -v go >/dev/null; then
    CGO_ENABLED=0 go -C "$here/.." build -trimpath -buildvcs=false -o "$path" ./cmd/magpie
  else
    fail "this ref of the action is not a release, so it is built from source: use a release's tag, run actions/setup-go first, or set the input binary"
  fi
fi
echo "path=$path" >>"$GITHUB_OUTPUT"
