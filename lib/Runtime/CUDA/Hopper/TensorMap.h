//===- TensorMap.h - Matrices as the copy engine knows them -----*- C++ -*-===//

#ifndef QRT_CUDA_HOPPER_TENSORMAP_H
#define QRT_CUDA_HOPPER_TENSORMAP_H

#include "qrt/qrt.h"

namespace qrt::cuda {

class Context;

/// The width of a tile in shared memory.
constexpr int kTileRowBytes = 128;

/// A CUtensorMap.
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};

/// Dense bytes [count][rows][rowBytes]. No extent is 0, and the address and
/// `rowBytes` are multiples of 16.
struct Matrices {
  const void *data;
  int64_t count, rows, rowBytes;
};

/// Finds the driver's function that mapTiles calls.
qrt_status openTensorMaps(Context &context);
qrt_status mapTiles(Context &context, const Matrices &matrices, int tileRows,
                    TensorMap &map);

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_TENSORMAP_H
