//===- DriverApi.cpp - A double of the CUDA driver API --------------------===//

#include "Machine.h"
#include "Tiles.h"

#include <cuda.h>

using namespace qrt::emulator;

/// The conditions that the toolkit's cuda.h gives, for bytes that are swizzled
/// and not interleaved.
static bool isValidShape(cuuint32_t rank, const cuuint64_t *extents,
                         const cuuint64_t *strides, const cuuint32_t *box,
                         const cuuint32_t *steps) {
  if (rank == 0 || rank > 5 || box[0] % kPieceBytes != 0 || box[0] > kRowBytes)
    return false;
  for (cuuint32_t axis = 0; axis < rank; ++axis)
    if (extents[axis] - 1 >= 1ull << 32 || box[axis] - 1 >= 256 ||
        steps[axis] - 1 >= 8)
      return false;
  for (cuuint32_t axis = 0; axis + 1 < rank; ++axis)
    if (strides[axis] % kPieceBytes != 0 || strides[axis] >= 1ull << 40 ||
        strides[axis] / extents[axis] < (axis ? strides[axis - 1] : 1))
      return false;
  return true;
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *map, CUtensorMapDataType, cuuint32_t rank, void *address,
    const cuuint64_t *extents, const cuuint64_t *strides, const cuuint32_t *box,
    const cuuint32_t *steps, CUtensorMapInterleave, CUtensorMapSwizzle,
    CUtensorMapL2promotion, CUtensorMapFloatOOBfill) {
  if (int code = machine().takeFailure(__func__))
    return CUresult(code);
  if (machine().device().capability < 90)
    die("tensor maps need compute capability 9.0");
  if (uintptr_t(map) % 64 != 0 || uintptr_t(address) % kPieceBytes != 0 ||
      !isValidShape(rank, extents, strides, box, steps))
    return CUDA_ERROR_INVALID_VALUE;
  if (rank != 3 || box[0] != kRowBytes || box[2] != 1 || steps[1] != 1)
    die("only tiles of whole, adjacent rows in 3 dimensions are emulated");
  static_assert(sizeof(TileMap) <= sizeof(CUtensorMap));
  *reinterpret_cast<TileMap *>(map) = {static_cast<char *>(address),
                                       int64_t(extents[0]),
                                       int64_t(extents[1]),
                                       int64_t(extents[2]),
                                       int64_t(strides[0]),
                                       int64_t(strides[1]),
                                       box[1]};
  return CUDA_SUCCESS;
}
