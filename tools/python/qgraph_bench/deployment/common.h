// What the programs that measure the compiled model `net` share.

#ifndef QGRAPH_BENCH_COMMON_H
#define QGRAPH_BENCH_COMMON_H

#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

long count_allocations(void);

static inline void check(int32_t status) {
  if (status == NET_STATUS_OK)
    return;
  fprintf(stderr, "%s\n", net_last_error());
  exit(1);
}

static inline double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline size_t count_bytes(const qrt_dltensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

#endif
