#!/usr/bin/env bash
# Points both actions in the current folder at a release's image and binaries,
# so that their users compile nothing. Only a release's commit holds the result.
#
#   pin-release.sh IMAGE DOWNLOAD_URL
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: pin-release.sh IMAGE DOWNLOAD_URL" >&2; exit 2; }

grep -qx '  image: Dockerfile' action.yml || { echo "pin-release.sh: action.yml does not name the Dockerfile: start from a branch, not a release" >&2; exit 2; }
pinned=$(sed "s|^  image: Dockerfile\$|  image: docker://$1|" action.yml)
echo "$pinned" >action.yml
echo "$2" >action/release-url
