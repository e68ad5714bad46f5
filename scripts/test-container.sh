#!/usr/bin/env bash
# Builds the Dockerfile with podman, and runs the example workflows in the image
# under nektos/act, against the GitHub stand-in and a real Ray cluster.
#
# It needs root on Debian or Ubuntu. All downloads come first, into .tools: the
# tests themselves have no network but loopback. So the base images are local
# stand-ins, with the packages that the Dockerfile installs served from a folder.
# DEBIAN_MIRROR replaces debootstrap's default mirror.
set -euo pipefail
cd "$(dirname "$0")/.."

act_version=0.2.87
act=$PWD/.tools/act-$act_version
work=$PWD/.tools/container

fail() {
  echo "test-container: $*" >&2
  exit 2
}

[ "$(id -u)" = 0 ] || fail "run this as root"
for tool in podman runc debootstrap dpkg-scanpackages; do
  command -v $tool >/dev/null || fail "$tool is missing: apt-get install podman runc debootstrap dpkg-dev"
done
if [ ! -x "$act/bin/act" ] && ! command -v act >/dev/null; then
  command -v micromamba >/dev/null || fail "act is missing: put it on PATH, or micromamba to install it with"
  micromamba create --yes --quiet --prefix "$act" --override-channels --channel conda-forge "act=$act_version"
fi
scripts/install-ray.sh
go mod download

ray=${MAGPIE_TEST_RAY_VERSION:-$(cat internal/testkit/raytest/ray-version)}
read -ra packages < <(sed -n 's/.*--no-install-recommends \([a-z0-9+. -]*\).*/\1/p' Dockerfile | xargs)
wanted="${packages[*]} ray=$ray"
if [ "$(cat "$work/prepared" 2>/dev/null)" != "$wanted" ]; then
  echo "test-container: downloading Debian and the image's packages" >&2
  rm -rf "$work"
  mkdir -p "$work/debs"
  # In a mount namespace, so that an interrupted debootstrap leaves no mount.
  unshare --mount debootstrap --variant=minbase bookworm "$work/rootfs" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"} >/dev/null
  rm "$work"/rootfs/var/cache/apt/archives/*.deb
  cp /etc/hosts "$work/rootfs/etc/hosts"
  chroot "$work/rootfs" apt-get install -qq --download-only --no-install-recommends "${packages[@]}"
  mv "$work"/rootfs/var/cache/apt/archives/*.deb "$work/debs"
  (cd "$work/debs" && dpkg-scanpackages . >Packages)
  echo 'deb [trusted=yes] file:/debs ./' >"$work/rootfs/etc/apt/sources.list"
  rm -rf "$work"/rootfs/var/lib/apt/lists/* "$work/rootfs/etc/hosts"
  python3 -m pip download --quiet --disable-pip-version-check --dest "$work/wheels" \
    --python-version 3.11 --only-binary :all: "ray[client]==$ray"
  echo "$wanted" >"$work/prepared"
fi

PATH=$act/bin:$PATH CI=true go test -tags container -count 1 -timeout 40m -v -run "${1:-TestContainer}" ./action
