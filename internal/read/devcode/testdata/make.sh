#!/bin/sh
# Makes the built files in this folder. Those checked in are from nvcc 13.2 and
# hipcc 5.2. OLD_CUDA is the bin folder of CUDA 12.4, and BUNDLER_2 and BUNDLER_3
# are clang-offload-bundler from LLVM 19 and 22.
set -eu
cd "$(dirname "$0")"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
export HIP_PLATFORM=amd

nvcc -cubin -arch=sm_90 kernels.cu -o spills.cubin
nvcc -cubin -arch=sm_90 -DLIVE=8 kernels.cu -o lean.cubin
nvcc -c -rdc=true -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90a,code=sm_90a kernels.cu -o zstd.o
nvcc -fatbin -arch=compute_80 -DLIVE=8 kernels.cu -o ptx.fatbin

nvcc -ptx -arch=sm_80 kernels.cu -o - | sed 's/^\.version .*/.version 8.4/' >"$tmp/k.ptx"
"$OLD_CUDA/ptxas" -arch=sm_90a "$tmp/k.ptx" -o "$tmp/k.cubin"
"$OLD_CUDA/fatbinary" --create=lz4.fatbin -64 --compress-all "--image3=kind=elf,sm=90a,file=$tmp/k.cubin"

cp kernels.cu "$tmp/k.hip"
(cd "$tmp" && hipcc -O2 -c --offload-arch=gfx90a --offload-arch=gfx1030 -save-temps k.hip)
cp "$tmp/k.o" hip.o
code=$tmp/k-hip-amdgcn-amd-amdhsa
bundle() {
  "$1" -type=o -compress -output="$2" -input=/dev/null -input="$code-gfx90a.out" -input="$code-gfx1030.out" \
    -targets=host-x86_64-unknown-linux-gnu-,hipv4-amdgcn-amd-amdhsa--gfx90a,hipv4-amdgcn-amd-amdhsa--gfx1030
}
bundle "$BUNDLER_2" v2.hipfb
bundle "$BUNDLER_3" v3.hipfb
(cd "$tmp" && hipcc -O2 -c --offload-arch=gfx90a -DLIVE=8 -save-temps k.hip)
cp "$code-gfx90a.out" lean.hsaco
chmod -x lean.hsaco
