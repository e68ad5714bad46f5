/* C = A B for square matrices of floats. Usage: sgemm --check | --bench N */
#include "bench.h"

#define BLOCK 64

static int min(int a, int b) { return a < b ? a : b; }

void sgemm(int n, const float *restrict a, const float *restrict b, float *restrict c) {
  memset(c, 0, sizeof *c * n * n);
  for (int k0 = 0; k0 < n; k0 += BLOCK)
    for (int j0 = 0; j0 < n; j0 += BLOCK) {
      int k1 = min(k0 + BLOCK, n), j1 = min(j0 + BLOCK, n);
      for (int i = 0; i < n; i++)
        for (int k = k0; k < k1; k++)
          for (int j = j0; j < j1; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];
    }
}

int main(int argc, char **argv) {
  int n = argc > 2 ? atoi(argv[2]) : 101;
  float *a = inputs(n * n, 1), *b = inputs(n * n, 2), *c = inputs(n * n, 3);
  if (!checking(argc, argv)) {
    BENCH(sgemm(n, a, b, c));
    return 0;
  }
  sgemm(n, a, b, c);
  for (int i = 0; i < n * n; i++) {
    double want = 0;
    for (int k = 0; k < n; k++) want += (double)a[i / n * n + k] * b[k * n + i % n];
    expect("c", i, c[i], want, 1e-4);
  }
}
