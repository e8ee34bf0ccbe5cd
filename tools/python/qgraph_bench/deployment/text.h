// The made-up text that every language model under measurement reads.

#ifndef QGRAPH_BENCH_TEXT_H
#define QGRAPH_BENCH_TEXT_H

#include <stdio.h>

static inline int token_at(int position) { return 100 + position * 37 % 1000; }

static inline void print_logits(const float *logits, int count) {
  for (int token = 0; token < count; ++token)
    printf("%g\n", logits[token]);
}

#endif
