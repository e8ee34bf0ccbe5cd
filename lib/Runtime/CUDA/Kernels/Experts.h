//===- Experts.h - Rows that choose their own layer -------------*- C++ -*-===//
//
// Routing gives each row a slot, such that an expert's slots are consecutive,
// and cuts them into tiles. Which slot a row gets depends on timing, but its
// result does not depend on its slot.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_EXPERTS_H
#define QRT_CUDA_KERNELS_EXPERTS_H

#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Operands.h"
#include "CUDA/Kernels/Packed.h"

namespace qrt::cuda {

/// What kernels know of a layer. Each keeps a copy on the device.
struct Expert {
  bool isPacked;
  PackedMatrix matrix;
  // The rest describes a dense layer.
  const char *weights;
  int32_t planes;
  ColumnTerms terms;
  float clampMin, clampMax;
};

struct ExpertTile {
  /// Null in the tiles that a routing leaves over.
  const Expert *expert;
  int32_t firstSlot, rows;
};

/// The counters of one expert.
struct ExpertLoad {
  const Expert *expert;
  int32_t rows, firstSlot;
};

/// Arrays in the workspace.
struct Routing {
  const int64_t *choices;
  int32_t rows, experts, tileRows, tileCount;
  ExpertLoad *loads;
  ExpertTile *tiles;
  /// By row: its slot if its expert is packed, else kZeroRow or kSkippedRow.
  int32_t *packedSlots;
  /// By slot.
  int32_t *sourceRows;
};

/// The most experts that one call of listExperts takes.
constexpr int kListedExperts = 256;

/// Starts the loads of `count` experts. `experts` is a host array.
qrt_status listExperts(Context &context, const Expert *const *experts,
                       int count, ExpertLoad *loads);
qrt_status route(Context &context, const Routing &routing);

/// The rows of the dense experts, from the staged input to the output.
struct DenseExpertsJob {
  Routing routing;
  StagedOperand input;
  /// 0 for floats.
  int32_t inputPlanes;
  const float *rowScales;
  int64_t columns, paddedColumns;
  float *output;
};

qrt_status multiplyDenseExperts(Context &context, const DenseExpertsJob &job);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_EXPERTS_H
