#!/bin/sh
# Makes a scratch repository of the example kernels, changes two of the three,
# and gates the change. Arguments go to magpie compare.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
for tool in git cc; do
  command -v $tool >/dev/null || { echo "demo: $tool is not installed" >&2; exit 2; }
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export MAGPIE_CACHE_DIR="$scratch/cache" GIT_CONFIG_GLOBAL=/dev/null

commit() {
  git add --all
  git -c user.name=demo -c user.email=demo@example.com commit --quiet --message "$1"
}

cp -R "$root/examples/cpu-kernels" "$scratch/repo"
cd "$scratch/repo"
git init --quiet --initial-branch=main
commit "Add three kernels"
git switch --quiet --create tune
git apply "$root/examples/cpu-kernels.patch"
commit "Tune sgemm and softmax"

echo "The change shrinks sgemm's block, has softmax keep its exponentials, and leaves reduce alone."
echo "\$ magpie compare --base main --all $*"
status=0
"$root/bin/magpie" compare --base main --all "$@" || status=$?
echo
case $status in
0) echo "Exit status 0: this machine saw no regression, so the change would merge." ;;
1) echo "Exit status 1: the gate would block this change." ;;
*) exit $status ;;
esac
