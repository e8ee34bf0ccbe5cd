//===- PackedProduct.h - Packed products on warpgroups ----------*- C++ -*-===//

#ifndef QRT_CUDA_HOPPER_PACKEDPRODUCT_H
#define QRT_CUDA_HOPPER_PACKEDPRODUCT_H

#include "CUDA/Hopper/TensorMap.h"
#include "CUDA/Hopper/Tiling.h"
#include "CUDA/Kernels/Packed.h"

namespace qrt::cuda {

/// The rows of the tiles that have a kernel.
constexpr int kPackedTileRows[] = {8, 16, 32, 64, 96, 128};
/// Up to these rows, a block takes half of a multiprocessor. Decoding then
/// limits it, and twice the warps hide more of its latency.
constexpr int kMostHalfBlockRows = 32;
template <int Rows>
constexpr int kBlocksEach = Rows <= kMostHalfBlockRows ? 2 : 1;
/// Up to these rows, a tile may be a single panel.
constexpr int kMostNarrowRows = 64;

/// The blocks take turns at the first `wholeTiles`. The steps of the other
/// tiles form one sequence, of which block b has `share` from b * share on.
struct Schedule {
  int32_t rowTiles, columnTiles, wholeTiles, sharedTiles;
  /// Those of a tile, which may be more than the matrix has.
  int32_t steps;
  int32_t share;
};

/// What the kernel takes.
struct PackedJob {
  TensorMap input;
  PackedMatrix matrix;
  /// Optional; see PackedRows.
  const ExpertTile *experts;
  Finishing finishing;
  Schedule schedule;
  /// The panels of a tile, 1 or 2.
  int32_t panels, slots;
  /// Two tiles of sums for each block, and a zero for each shared panel.
  float *partialSums;
  int32_t *arrivals;
};

qrt_status launchPackedProduct(Context &context, const PackedJob &job, int rows,
                               int64_t blocks, int sharedBytes);

/// How one product of f16 rows and a packed matrix is cut up.
class PackedPlan {
public:
  /// With `experts`, that many matrices share the rows, and `matrix` bounds
  /// their sizes. Adds the product's arrays to `workspace`.
  void choose(const Context &context, const PackedMatrix &matrix, int64_t rows,
              int64_t experts, WorkspacePlan &workspace);
  int tileRows() const { return tiling.rows; }

  /// `finishing` has at most the planned rows. Its multipliers are ignored.
  qrt_status run(Context &context, const PackedRows &rows,
                 const Finishing &finishing, char *workspace) const;

private:
  /// Sets the members that follow from `tiling`, and tells whether it can run.
  bool layOut(const Context &context);
  /// Of a multiprocessor.
  int blocksEach() const { return tiling.rows <= kMostHalfBlockRows ? 2 : 1; }
  bool sizeRing(const Context &context);
  int64_t estimateCycles(const Context &context) const;

  PackedMatrix matrix = {};
  int64_t rows = 0, experts = 0;
  Tiling tiling = {};
  Schedule schedule = {};
  int64_t tiles = 0, blocks = 0, partialSumsAt = 0;
  int slots = 0, sharedBytes = 0;
};

} // namespace qrt::cuda

#endif // QRT_CUDA_HOPPER_PACKEDPRODUCT_H
