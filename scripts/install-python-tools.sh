#!/bin/sh
# Installs the Python tools that the tests and the linters run, in .tools/python.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
dir=$root/.tools/python
wanted=$root/scripts/requirements.txt
stamp=$dir/.installed

# A virtual environment breaks when it moves or its Python goes away.
if [ -x "$dir/bin/python" ] && [ "$(cat "$stamp" 2>/dev/null)" = "$dir $(cat "$wanted")" ]; then
  exit 0
fi

echo "install-python-tools: installing into .tools/python" >&2
rm -rf "$dir"
if ! python3 -m venv "$dir"; then
  rm -rf "$dir"
  if ! micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge python=3.11 pip; then
    echo "install-python-tools: needs python3 with its venv module (python3-venv on Debian and Ubuntu), or micromamba" >&2
    exit 1
  fi
fi
"$dir/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$wanted"
echo "$dir $(cat "$wanted")" >"$stamp"
