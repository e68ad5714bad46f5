// A FIR filter: each output is a weighted sum of TAPS inputs. Usage: fir --check | --bench N
#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

constexpr int BLOCK = 1024, TAPS = 16;
// Each thread keeps the sums for this many outputs in registers.
constexpr int PER_THREAD = 8;

__global__ void __launch_bounds__(BLOCK) fir(const float *x, const float *weights, float *y, int n) {
  __shared__ float w[TAPS];
  if (threadIdx.x < TAPS) w[threadIdx.x] = weights[threadIdx.x];
  __syncthreads();

  const int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  float sum[PER_THREAD] = {};
#pragma unroll 1
  for (int t = 0; t < TAPS; t++) {
#pragma unroll
    for (int i = 0; i < PER_THREAD; i++) sum[i] += w[t] * x[min(first + i * BLOCK, n - 1) + t];
  }
#pragma unroll
  for (int i = 0; i < PER_THREAD; i++) {
    if (first + i * BLOCK < n) y[first + i * BLOCK] = sum[i];
  }
}

static void must(hipError_t status) {
  if (status != hipSuccess) {
    fprintf(stderr, "%s\n", hipGetErrorString(status));
    exit(1);
  }
}

static float *on_device(const std::vector<float> &values) {
  float *p;
  must(hipMalloc(&p, values.size() * sizeof(float)));
  must(hipMemcpy(p, values.data(), values.size() * sizeof(float), hipMemcpyHostToDevice));
  return p;
}

int main(int argc, char **argv) {
  const bool check = argc == 2 && !strcmp(argv[1], "--check");
  const int n = check ? 100003 : argc == 3 && !strcmp(argv[1], "--bench") ? atoi(argv[2]) : 0;
  if (n <= 0) {
    fprintf(stderr, "usage: fir --check | --bench N\n");
    return 2;
  }
  std::vector<float> x(n + TAPS), w(TAPS), y(n);
  for (float &v : x) v = rand() / float(RAND_MAX);
  for (float &v : w) v = rand() / float(RAND_MAX);
  float *dx = on_device(x), *dw = on_device(w), *dy = on_device(y);
  auto launch = [&] { fir<<<(n - 1) / (BLOCK * PER_THREAD) + 1, BLOCK>>>(dx, dw, dy, n); };

  launch();
  must(hipGetLastError());
  if (check) {
    must(hipMemcpy(y.data(), dy, n * sizeof(float), hipMemcpyDeviceToHost));
    for (int i = 0; i < n; i++) {
      float want = 0;
      for (int t = 0; t < TAPS; t++) want += w[t] * x[i + t];
      if (!(std::fabs(y[i] - want) < 1e-4f)) {
        fprintf(stderr, "y[%d] is %g, not %g\n", i, y[i], want);
        return 1;
      }
    }
    return 0;
  }

  const int repeats = 200;
  hipEvent_t start, stop;
  must(hipEventCreate(&start));
  must(hipEventCreate(&stop));
  for (int i = 0; i < repeats; i++) launch();  // lets the clocks rise
  must(hipEventRecord(start));
  for (int i = 0; i < repeats; i++) launch();
  must(hipEventRecord(stop));
  must(hipEventSynchronize(stop));
  float ms;
  must(hipEventElapsedTime(&ms, start, stop));
  printf("[{\"name\": \"filter\", \"unit\": \"ms\", \"value\": %g}]\n", ms / repeats);
}
