#!/bin/sh
# Unpacks the programs that the tests run and this machine lacks into
# .tools/system, from Debian's or Ubuntu's packages. It needs no root. The
# Makefile puts that folder on the search paths.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
dir=$root/.tools/system

missing=
for tool in hyperfine git-lfs; do
  command -v $tool >/dev/null || missing="$missing $tool"
done
echo '#include <benchmark/benchmark.h>' | c++ -E -x c++ - >/dev/null 2>&1 || missing="$missing libbenchmark-dev"
[ -n "$missing" ] || exit 0
if ! command -v apt-get >/dev/null; then
  echo "install-test-tools: install these, or the tests that need them are skipped:$missing" >&2
  exit 0
fi

echo "install-test-tools: unpacking$missing" >&2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/lists/partial" "$scratch/archives/partial" "$dir"
apt() {
  apt-get -qq -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch" -o Debug::NoLocking=1 \
    -o APT::Sandbox::User="$(id -un)" "$@"
}
apt update
# shellcheck disable=SC2086 # a list of names
apt install --yes --download-only --no-install-recommends --reinstall $missing
for package in "$scratch"/archives/*.deb; do
  dpkg-deb --extract "$package" "$dir"
done
# One name for the libraries' folder, whatever the architecture.
ln -sfn "usr/lib/$(cc -dumpmachine)" "$dir/lib"
