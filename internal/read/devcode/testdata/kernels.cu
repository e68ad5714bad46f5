// Device functions that use each resource, for both nvcc and hipcc.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

namespace demo {
template <typename T> __global__ void scale(T *x, T by) { x[threadIdx.x] *= by; }
template __global__ void scale<float>(float *, float);
}

extern "C" __global__ void tiled(float *x) {
  __shared__ float tile[1024];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[1023 - threadIdx.x];
}

// An array with a varying index lives in memory, although nothing spills.
__global__ void indexed(int *x) {
  int table[64];
#pragma unroll 1
  for (int i = 0; i < 64; i++) table[i] = x[i] * i;
  x[0] = table[x[threadIdx.x] & 63];
}

__device__ __attribute__((noinline)) float helper(float v) { return v * v + 1; }

__global__ void calls(float *x) { x[threadIdx.x] = helper(x[threadIdx.x]); }

// With the default, more values are live than a block of 1024 threads has registers for.
#ifndef LIVE
#define LIVE 140
#endif
__global__ void __launch_bounds__(1024) spills(float *x, int steps) {
  float v[LIVE];
#pragma unroll
  for (int i = 0; i < LIVE; i++) v[i] = x[i * 1024 + threadIdx.x];
#pragma unroll 1
  for (int s = 0; s < steps; s++) {
#pragma unroll
    for (int i = 0; i < LIVE; i++) v[i] = v[i] * v[(i + 1) % LIVE] + 1;
  }
#pragma unroll
  for (int i = 0; i < LIVE; i++) x[i * 1024 + threadIdx.x] = v[i];
}
