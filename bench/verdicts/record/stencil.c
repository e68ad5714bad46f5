// A two-thread kernel: each thread smooths its half of a grid. It prints the
// seconds from starting the threads to joining them.
#include <pthread.h>
#include <stdio.h>
#include <time.h>

enum { N = 512, SWEEPS = 24, THREADS = 2 };

static float grids[THREADS][2][N / THREADS][N];

static void *smooth(void *arg) {
  float(*grid)[N / THREADS][N] = arg;
  for (int sweep = 0; sweep < SWEEPS; sweep++) {
    float(*from)[N] = grid[sweep % 2], (*to)[N] = grid[1 - sweep % 2];
    for (int i = 1; i < N / THREADS - 1; i++)
      for (int j = 1; j < N - 1; j++)
        to[i][j] = (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]) / 4 + 1;
  }
  return NULL;
}

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}

int main(void) {
  pthread_t threads[THREADS];
  double start = now();
  for (int t = 0; t < THREADS; t++)
    if (pthread_create(&threads[t], NULL, smooth, grids[t]) != 0) return 1;
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
  printf("%.9f\n", now() - start);
  return 0;
}
