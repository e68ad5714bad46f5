/* What the example kernels share: inputs, a clock, and the JSON that Magpie reads. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Returns n floats in [-1, 1), the same in every run. */
static inline float *inputs(size_t n, unsigned seed) {
  float *x = malloc(n * sizeof *x);
  if (!x) abort();
  for (size_t i = 0; i < n; i++) {
    seed = seed * 1664525u + 1013904223u;
    x[i] = (float)(seed >> 8) / (1 << 23) - 1;
  }
  return x;
}

static inline double now_ms(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

/* Prints the best time of a few runs of the statement. */
#define BENCH(statement)                                      \
  do {                                                        \
    double best = INFINITY;                                   \
    for (int run = 0; run < 7; run++) {                       \
      double start = now_ms();                                \
      statement;                                              \
      __asm__ volatile("" ::: "memory");                      \
      best = fmin(best, now_ms() - start);                    \
    }                                                         \
    printf("[{\"unit\": \"ms\", \"value\": %.6f}]\n", best);  \
  } while (0)

/* Ends the program with status 1 unless got is close to want. */
static inline void expect(const char *what, size_t i, double got, double want, double tolerance) {
  if (!(fabs(got - want) <= tolerance)) {
    fprintf(stderr, "%s[%zu] is %g, want %g\n", what, i, got, want);
    exit(1);
  }
}

static inline int checking(int argc, char **argv) { return argc > 1 && strcmp(argv[1], "--check") == 0; }
