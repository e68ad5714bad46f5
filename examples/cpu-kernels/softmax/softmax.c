/* Softmax over each row of a matrix. Usage: softmax --check | --bench */
#include "bench.h"

enum { ROWS = 256, COLS = 1024 };

void softmax(const float *restrict x, float *restrict y) {
  for (int r = 0; r < ROWS; r++, x += COLS, y += COLS) {
    float top = x[0], sum = 0;
    for (int i = 1; i < COLS; i++) top = x[i] > top ? x[i] : top;
    for (int i = 0; i < COLS; i++) sum += expf(x[i] - top);
    for (int i = 0; i < COLS; i++) y[i] = expf(x[i] - top) / sum;
  }
}

int main(int argc, char **argv) {
  float *x = inputs(ROWS * COLS, 1), *y = inputs(ROWS * COLS, 2);
  if (!checking(argc, argv)) {
    BENCH(softmax(x, y));
    return 0;
  }
  softmax(x, y);
  for (int row = 0; row < ROWS * COLS; row += COLS) {
    double sum = 0;
    for (int i = row; i < row + COLS; i++) sum += exp(x[i]);
    for (int i = row; i < row + COLS; i++) expect("y", i, y[i], exp(x[i]) / sum, 1e-7);
  }
}
