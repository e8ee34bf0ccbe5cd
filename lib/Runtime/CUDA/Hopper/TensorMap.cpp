//===- TensorMap.cpp - Matrices as the copy engine knows them -------------===//

#include "CUDA/Hopper/TensorMap.h"
#include "CUDA/Context.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

using namespace qrt;
using namespace qrt::cuda;

qrt_status cuda::openTensorMaps(Context &context) {
  // Asking the runtime spares programs the driver's library at link time.
  constexpr unsigned kCuda12 = 12000;
  QRT_TRY(context.check(consumeError(cudaGetDriverEntryPointByVersion(
                            "cuTensorMapEncodeTiled", &context.encodeTensorMap,
                            kCuda12, cudaEnableDefault, nullptr)),
                        "query the driver"));
  if (context.encodeTensorMap)
    return QRT_OK;
  return context.refuse(QRT_DEVICE_ERROR,
                        "the driver lacks cuTensorMapEncodeTiled");
}

qrt_status cuda::mapTiles(Context &context, const Matrices &matrices,
                          int tileRows, TensorMap &map) {
  static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));
  auto encode = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
      context.encodeTensorMap);
  const cuuint64_t extents[] = {cuuint64_t(matrices.rowBytes),
                                cuuint64_t(matrices.rows),
                                cuuint64_t(matrices.count)};
  const cuuint64_t strides[] = {extents[0], extents[0] * extents[1]};
  const cuuint32_t tile[] = {kTileRowBytes, cuuint32_t(tileRows), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUresult code = encode(
      reinterpret_cast<CUtensorMap *>(&map), CU_TENSOR_MAP_DATA_TYPE_UINT8, 3,
      const_cast<void *>(matrices.data), extents, strides, tile, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
      CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  // The driver numbers these errors as the runtime does.
  return context.check(code, "describe a matrix to the copy engine");
}
