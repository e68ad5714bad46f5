#!/bin/sh
# Installs vLLM's benchmark client in .tools/client, for go run ./bench/load.
#
# vLLM's requirements would bring gigabytes of GPU libraries that the client never
# uses. So it is installed without them, over the CPU PyTorch in .tools/torch,
# with the packages that the client imports. Its wheel is a download of 430 MB.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
dir=$root/.tools/client
version=0.19.1

[ "$(cat "$dir/.installed" 2>/dev/null)" != "$version" ] || exit 0
"$root/scripts/install-heavy-tools.sh" torch

pip() { "$dir/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile "$@"; }

echo "install-load-client: installing vLLM $version" >&2
rm -rf "$dir"
"$root/.tools/torch/bin/python" -m venv --system-site-packages "$dir"
pip aiohttp blake3 cachetools cbor2 cloudpickle fastapi gguf mistral_common msgspec openai openai-harmony pillow \
  prometheus_client psutil py-cpuinfo pybase64 pydantic pyyaml pyzmq regex requests sentencepiece tqdm 'transformers<6'
pip --no-deps --only-binary :all: "vllm==$version"
# Its CUDA kernels are a gigabyte, and fail to load without a driver.
find "$dir"/lib/python*/site-packages/vllm -name '*.so' -delete

"$dir/bin/python" -c 'import vllm.benchmarks.serve' >/dev/null
echo "$version" >"$dir/.installed"
