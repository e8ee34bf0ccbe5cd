// What the programs that measure the compiled model `net` share.

#ifndef QGRAPH_BENCH_COMMON_H
#define QGRAPH_BENCH_COMMON_H

#include "blocks.h"
#include "net.h"

long count_allocations(void);

static inline void check(int32_t status) {
  if (status != NET_STATUS_OK)
    fail(net_last_error());
}

static inline size_t count_bytes(const qrt_dltensor *tensor) {
  size_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; ++axis)
    bytes *= tensor->shape[axis];
  return bytes;
}

#endif
