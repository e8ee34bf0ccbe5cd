//===- Finishing.h - The epilogue of a product, in registers ----*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_FINISHING_H
#define QRT_CUDA_KERNELS_FINISHING_H

#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Strips.h"

namespace qrt::cuda {

QRT_DEVICE int64_t outputIndex(const Finishing &job, int64_t matrix,
                               int64_t row, int64_t column) {
  return matrix * job.outputBatchStride + row * job.outputRowStride + column;
}

/// Finishes one quad of columns in `Count` rows, which share the column terms.
/// The constructor starts to load those.
template <int Count>
class Finisher {
public:
  /// Leaves out what lies beyond the result, or `mostRows` below `firstRow`.
  QRT_DEVICE Finisher(const Finishing &job, const ColumnTerms &terms,
                      int64_t matrix, int64_t firstRow, int rowStep,
                      int64_t column, int mostRows = INT32_MAX)
      : job(job), matrix(matrix), firstRow(firstRow), rowStep(rowStep) {
    int span = int(lesser<int64_t>(job.rows - firstRow,
                                   lesser(mostRows, Count * rowStep)));
    int columns = greater(quadSize(column, job.columns), 0);
    strip = {outputIndex(job, matrix, firstRow, column),
             rowStep * job.outputRowStride,
             columns ? (span + rowStep - 1) / rowStep : 0, columns};
    int64_t term = matrix * job.termBatchStride + column;
    multipliers = loadOr(terms.multipliers, term, columns, job.multiplier);
    bias = loadOr(terms.bias, term, columns, -0.0f);
    hasBias = terms.bias;
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      corrections[i] =
          terms.corrections && i < columns ? terms.corrections[term + i] : 0;
  }

  QRT_DEVICE int64_t columnCorrection(int i) const { return corrections[i]; }
  QRT_DEVICE int64_t rowCorrection(int r) const {
    return job.rowCorrections && r < strip.rows
               ? job.rowCorrections[matrix * job.rows + firstRow + r * rowStep]
               : 0;
  }

  /// For sums that fit i32 with their corrections.
  QRT_DEVICE void finishIntegers(Words (&sums)[Count]) const {
    if (job.rowCorrections)
      forEachElement<Count>(
          [&](int r, int i) { sums[r][i] += uint32_t(rowCorrection(r)); });
    Floats reals[Count];
    forEachElement<Count>([&](int r, int i) {
      reals[r][i] = float(int32_t(sums[r][i] + uint32_t(corrections[i])));
    });
    finish(reals);
  }

  QRT_DEVICE void finish(Floats (&reals)[Count]) const {
    if (job.rowScales)
      forEachElement<Count>([&](int r, int i) {
        float scale =
            r < strip.rows ? job.rowScales[firstRow + r * rowStep] : 1;
        reals[r][i] *= scale * multipliers[i];
      });
    else
      forEachElement<Count>(
          [&](int r, int i) { reals[r][i] *= multipliers[i]; });
    if (hasBias)
      forEachElement<Count>([&](int r, int i) { reals[r][i] += bias[i]; });
    storeResults(job.results, reals, strip);
  }

private:
  const Finishing &job;
  int64_t matrix, firstRow;
  int rowStep;
  Strip strip;
  Floats multipliers, bias;
  bool hasBias;
  int64_t corrections[kQuad];
};

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_FINISHING_H
