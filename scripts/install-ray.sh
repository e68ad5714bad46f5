#!/bin/sh
# Installs the Ray that the tests and the demo start, in .tools/ray-VERSION.
#
#   scripts/install-ray.sh [VERSION]
#
# It tries pip in a virtual environment, then micromamba with conda-forge. A
# folder counts as installed only once it holds the stamp, which is written last.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
version=${1:-${MAGPIE_TEST_RAY_VERSION:-$(cat "$root/internal/testkit/raytest/ray-version")}}
case $version in
'' | *[!0-9.]*)
  echo "install-ray: \"$version\" is not a version such as 2.37.0" >&2
  exit 2
  ;;
esac
dir=$root/.tools/ray-$version
stamp=$dir/.installed

mkdir -p "$root/.tools"
if command -v flock >/dev/null; then
  exec 9>"$dir.lock"
  flock 9
fi

# A virtual environment breaks when it moves or its Python goes away.
if [ -x "$dir/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$dir" ]; then
  exit 0
fi

# Newer releases of click break the command line of older releases of Ray.
click='click<8.2'

# conda-forge lags, so unless a release was asked for, its newest will do.
at_most=
if [ -z "${1:-${MAGPIE_TEST_RAY_VERSION:-}}" ]; then
  at_most='<'
fi

works() {
  "$dir/bin/ray" --version >&2 &&
    "$dir/bin/python" -c 'import aiohttp, grpc, ray; print(ray.__version__)' >"$dir/.version"
}

install_with() {
  case $1 in
  pip)
    command -v python3 >/dev/null &&
      python3 -m venv "$dir" &&
      "$dir/bin/pip" install --quiet --disable-pip-version-check "ray[default,client]==$version" "$click"
    ;;
  micromamba)
    command -v micromamba >/dev/null &&
      micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge \
        "ray-default$at_most=$version" "$click"
    ;;
  esac
}

for method in pip micromamba; do
  echo "install-ray: installing Ray $version with $method" >&2
  rm -rf "$dir"
  if install_with "$method" && works; then
    echo "$dir" >"$stamp"
    exit 0
  fi
done

rm -rf "$dir"
cat >&2 <<MESSAGE
install-ray: could not install Ray $version.
It needs either a python3 that Ray supports, with its venv module (python3-venv
on Debian and Ubuntu), or micromamba on PATH, and access to their packages.
MESSAGE
exit 1
