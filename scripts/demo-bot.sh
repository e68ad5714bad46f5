#!/bin/sh
# Starts the bot and a stand-in for GitHub, comments /magpie benchmark on a pull
# request, and prints what the bot answers. make demo-bot builds the programs,
# and runs this beside a Ray cluster.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
for tool in git cc "$root/bin/magpie" "$root/.tools/bin/botdemo"; do
  command -v "$tool" >/dev/null || { echo "demo: $tool is missing" >&2; exit 2; }
done
exec "$root/.tools/bin/botdemo" "$root"
