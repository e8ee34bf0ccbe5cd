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

/// Reads the raw elements of each input in turn.
static inline void read_inputs(FILE *file, qrt_dltensor *inputs) {
  for (int32_t index = 0; index < NET_NUM_INPUTS; ++index) {
    inputs[index] = *net_input_type(index);
    size_t bytes = count_bytes(inputs + index);
    inputs[index].data = allocate(bytes);
    if (!file || fread(inputs[index].data, 1, bytes, file) != bytes)
      fail("cannot read the inputs");
  }
}

#endif
