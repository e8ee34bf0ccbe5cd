// Makes a C program an engine of timing.py.

#ifndef QGRAPH_BENCH_BLOCKS_H
#define QGRAPH_BENCH_BLOCKS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

/// Returns zeroed memory that starts on a cache line.
static inline void *allocate(size_t bytes) {
  void *memory;
  if (posix_memalign(&memory, 64, bytes))
    fail("out of memory");
  return memset(memory, 0, bytes);
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline void serve_blocks(void (*run)(void *), void *state) {
  run(state);
  puts("ready");
  fflush(stdout);
  for (int runs; scanf("%d", &runs) == 1;) {
    while (runs-- > 0) {
      double before = milliseconds();
      run(state);
      printf("%f ", milliseconds() - before);
    }
    puts("");
    fflush(stdout);
  }
}

#endif
