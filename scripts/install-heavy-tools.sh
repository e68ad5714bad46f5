#!/bin/sh
# Installs the large tools that make test-full runs, each in a folder of its own
# under .tools. The arguments name some of them; with none it installs all.
set -eu

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

conda() {
  if ! command -v micromamba >/dev/null; then
    echo "install-heavy-tools: $name comes from conda-forge: install micromamba" >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@"
}

pip() { "$dir/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore "$@"; }

[ $# -gt 0 ] || set -- llama torch cuda hip
for name; do
  dir=$tools/$name
  [ ! -e "$dir/.installed" ] || continue
  echo "install-heavy-tools: installing $name" >&2
  rm -rf "$dir"
  case $name in
  llama)
    conda 'llama.cpp=*=cpu*' python=3.12 pip
    pip gguf huggingface_hub
    "$dir/bin/python" "$tools/../examples/llama-server/get_model.py" "$dir/model.gguf"
    ;;
  torch)
    conda python=3.12 pip pytorch-cpu numpy safetensors
    pip triton
    ;;
  cuda) conda cuda-nvcc cuda-cuobjdump ;;
  hip)
    # Debian's compiler looks for its parts under /usr.
    command -v hipcc >/dev/null || { apt-get -qq update && apt-get -qq install --yes --no-install-recommends hipcc libamdhip64-dev; }
    mkdir -p "$dir"
    ;;
  *)
    echo "install-heavy-tools: $name is none of llama, torch, cuda and hip" >&2
    exit 2
    ;;
  esac
  touch "$dir/.installed"
done
