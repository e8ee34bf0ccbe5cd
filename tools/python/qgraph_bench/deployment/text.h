// The text that every language model under measurement reads.

#ifndef QGRAPH_BENCH_TEXT_H
#define QGRAPH_BENCH_TEXT_H

#include "blocks.h"

#include <math.h>
#include <stdint.h>

/// A made-up token. The sequences of a batch differ.
static inline int token_at(int sequence, int position) {
  return 100 + (sequence + position * 37) % 1000;
}

static inline void print_logits(const float *logits, int count) {
  for (int token = 0; token < count; ++token)
    printf("%g\n", logits[token]);
}

/// Returns the logits after `token`, which is the one at `position`.
typedef const float *Predictor(void *state, int token, int position,
                               int *count);

/// Prints the perplexity on a file of int32 tokens, in windows of `length`.
static inline void print_perplexity(const char *path, int length,
                                    Predictor *predict, void *state) {
  FILE *file = fopen(path, "rb");
  if (!file)
    fail("cannot read the tokens");
  int32_t *ids = allocate(length * sizeof(int32_t));
  double loss = 0, scored = 0;
  while (fread(ids, length * sizeof(int32_t), 1, file) == 1)
    for (int position = 0; position + 1 < length; ++position, ++scored) {
      int count;
      const float *logits = predict(state, ids[position], position, &count);
      double total = 0;
      for (int token = 0; token < count; ++token)
        total += expf(logits[token] - logits[ids[position + 1]]);
      loss += log(total);
    }
  printf("%f\n", exp(loss / scored));
}

#endif
