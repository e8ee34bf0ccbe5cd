//===- Finish.h - From sums to outputs --------------------------*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_FINISH_H
#define QRT_CUDA_KERNELS_FINISH_H

#include "CUDA/Context.h"
#include "Common/Encoding.h"

namespace qrt::cuda {

/// Arrays by output column. Each may be null.
struct ColumnTerms {
  /// Added to integer sums.
  const int64_t *corrections;
  const float *multipliers;
  const float *bias;
};

/// An epilogue and its tensors.
struct Results {
  /// The same, `elements` further into both tensors.
  Results advanced(int64_t elements) const {
    Results moved = *this;
    if (residual)
      moved.residual += elements * elementBytes(epilogue.residualType);
    moved.output += elements * elementBytes(epilogue.outputType);
    return moved;
  }

  Epilogue epilogue;
  const char *residual;
  char *output;
};

enum class SumKind {
  /// f32 partial sums, which are added in order.
  Real,
  /// One i32 sum, which fits i32 with its corrections too.
  Narrow,
  /// An i32 sum for each pair of planes; plane 1 counts 256 times.
  Wide
};

/// y = float(sum + corrections) * (row scale * multiplier) + bias, and then the
/// epilogue, for [batch][rows][columns]. Strides count elements.
struct Finishing {
  int64_t batch = 1, rows = 0, columns = 0;

  ColumnTerms terms = {};
  int64_t termBatchStride = 0;
  /// Stands in for null multipliers.
  float multiplier = 1;
  /// Optional, [batch][rows].
  const int64_t *rowCorrections = nullptr;
  /// Optional, [rows].
  const float *rowScales = nullptr;

  Results results = {};
  int64_t outputRowStride = 0, outputBatchStride = 0;

  /// Whether all quads are whole and aligned, with the default rounding, no
  /// row corrections and a row stride of 32 bits. It only allows faster code.
  bool isUsual = false;
};

/// `job`, with `isUsual` set if that is so.
inline Finishing markedIfUsual(Finishing job) {
  const Results &results = job.results;
  auto isQuadAligned = [](const void *data, qrt_dtype dtype) {
    return isAligned(data, 4 * elementBytes(dtype));
  };
  job.isUsual =
      (job.columns | job.outputRowStride | job.outputBatchStride |
       job.termBatchStride) %
              4 ==
          0 &&
      isQuadAligned(results.output, results.epilogue.outputType) &&
      (results.epilogue.residualType == QRT_NONE ||
       isQuadAligned(results.residual, results.epilogue.residualType)) &&
      isQuadAligned(job.terms.multipliers, QRT_F32) &&
      isQuadAligned(job.terms.bias, QRT_F32) &&
      results.epilogue.output.rounding == 0 &&
      job.outputRowStride <= INT32_MAX && !job.rowCorrections;
  return job;
}

// Entries of FinishJob::sumRows for rows without sums.
constexpr int32_t kZeroRow = -1;
constexpr int32_t kSkippedRow = -2;

/// The same for sums that an earlier kernel left in memory.
struct FinishJob : Finishing {
  SumKind kind = SumKind::Real;
  /// Readable in whole quads, all aligned to 16 bytes.
  const void *sums = nullptr;
  int64_t sumRowStride = 0, sumBatchStride = 0;
  /// The partial sums of Real, or the left planes of Wide.
  int32_t parts = 1;
  int64_t partStride = 0;
  int32_t rightPlanes = 1;
  int64_t rightPlaneStride = 0;
  /// Optional, for Real sums and an f32 output: where each row's sums are.
  const int32_t *sumRows = nullptr;
};

qrt_status finish(Context &context, const FinishJob &job);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_FINISH_H
