/* The sum of a vector, in eight lanes. Usage: reduce --check | --bench */
#include "bench.h"

enum { N = 1 << 15, LANES = 8, REPEATS = 256 };

__attribute__((noinline)) void reduce(const float *x, volatile float *total) {
  float lane[LANES] = {0}, sum = 0;
  for (int i = 0; i < N; i += LANES)
    for (int l = 0; l < LANES; l++) lane[l] += x[i + l];
  for (int l = 0; l < LANES; l++) sum += lane[l];
  *total = sum;
}

int main(int argc, char **argv) {
  float *x = inputs(N, 1), total;
  if (!checking(argc, argv)) {
    BENCH(for (int i = 0; i < REPEATS; i++) reduce(x, &total));
    return 0;
  }
  double want = 0;
  for (int i = 0; i < N; i++) want += x[i];
  reduce(x, &total);
  expect("total", 0, total, want, 1e-2);
}
