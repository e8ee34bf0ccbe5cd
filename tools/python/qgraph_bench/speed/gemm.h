// usage: PROGRAM time|result THREADS M K N [FORM]
//
// The problem and the command line of the GEMM programs, in C and C++. `time`
// is an engine of timing.py, and `result` prints the output's codes in
// hexadecimal.

#ifndef QGRAPH_BENCH_GEMM_H
#define QGRAPH_BENCH_GEMM_H

#include "../deployment/blocks.h"

#include <math.h>
#include <stdint.h>

/// output = encode(input [M, K] * weight [N, K] + bias), with a scale a column.
typedef struct {
  int threads;
  int64_t m, k, n;
  const char *form;
  uint8_t *input, *output;
  int8_t *weight;
  float *weight_scales, *bias;
  float input_scale, output_scale;
  int32_t input_zero_point, output_zero_point;
} Gemm;

/// Each program defines these. `prepare` packs the weights.
static void *prepare(Gemm *gemm);
static void multiply(void *prepared);

/// Returns the next of a fixed sequence of numbers in [0, count).
static int draw(int count) {
  static uint64_t state;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % count;
}

static void fill(Gemm *gemm) {
  gemm->input = (uint8_t *)allocate(gemm->m * gemm->k);
  gemm->weight = (int8_t *)allocate(gemm->n * gemm->k);
  gemm->output = (uint8_t *)allocate(gemm->m * gemm->n);
  gemm->weight_scales = (float *)allocate(gemm->n * sizeof(float));
  gemm->bias = (float *)allocate(gemm->n * sizeof(float));
  for (int64_t index = 0; index < gemm->m * gemm->k; ++index)
    gemm->input[index] = draw(256);
  // With 7 bits a peer's sums do not saturate, even without VNNI.
  for (int64_t index = 0; index < gemm->n * gemm->k; ++index)
    gemm->weight[index] = draw(127) - 63;
  for (int64_t column = 0; column < gemm->n; ++column) {
    gemm->weight_scales[column] = (50 + draw(100)) * 1e-4f / sqrtf(gemm->k);
    gemm->bias[column] = (draw(200) - 100) * 0.01f;
  }
  // The codes have a standard deviation of about 35.
  gemm->input_scale = 0.04f;
  gemm->input_zero_point = 117;
  gemm->output_scale = 0.04f;
  gemm->output_zero_point = 131;
}

int main(int argc, char **argv) {
  if (argc < 6)
    return 1;
  Gemm gemm = {.threads = atoi(argv[2]),
               .m = atol(argv[3]),
               .k = atol(argv[4]),
               .n = atol(argv[5]),
               .form = argc > 6 ? argv[6] : ""};
  fill(&gemm);
  void *prepared = prepare(&gemm);
  if (strcmp(argv[1], "time") == 0) {
    serve_blocks(multiply, prepared);
    return 0;
  }
  multiply(prepared);
  for (int64_t index = 0; index < gemm.m * gemm.n; ++index)
    printf("%02x", gemm.output[index]);
  return 0;
}

#endif
