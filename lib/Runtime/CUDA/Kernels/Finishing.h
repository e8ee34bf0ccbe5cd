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

/// A form is what is known of an epilogue when it is compiled.
struct AnyForm {
  static constexpr bool kIsUsual = false;
  static QRT_DEVICE Results narrow(Results results) { return results; }
};

/// For a job that isUsual. QRT_I8 stands for either kind of byte.
template <qrt_dtype Output, qrt_dtype Residual>
struct UsualForm {
  static constexpr bool kIsUsual = true;
  static QRT_DEVICE bool fits(const Epilogue &epilogue) {
    auto matches = [](qrt_dtype actual, qrt_dtype own) {
      return actual == own || (actual == QRT_U8 && own == QRT_I8);
    };
    return matches(epilogue.outputType, Output) &&
           matches(epilogue.residualType, Residual);
  }
  /// The same, with constants by which the compiler drops the other cases.
  static QRT_DEVICE Results narrow(Results results) {
    results.epilogue.outputType = Output;
    results.epilogue.residualType = Residual;
    results.epilogue.output.rounding = 0;
    return results;
  }
};

/// Calls `visit` with the first of `Forms` that fits the job, or with AnyForm.
template <typename... Forms, typename Visit>
QRT_DEVICE void withForm(const Finishing &job, Visit visit) {
  auto attempt = [&](auto form) {
    if (!form.fits(job.results.epilogue))
      return false;
    visit(form);
    return true;
  };
  if (!job.isUsual || !(attempt(Forms()) || ...))
    visit(AnyForm());
}

/// Finishes one quad of columns in `Count` rows, which share the column terms.
/// The constructor starts all loads.
template <int Count, typename Form = AnyForm>
class Finisher {
public:
  /// Leaves out what lies beyond the result, or `mostRows` below `firstRow`.
  QRT_DEVICE Finisher(const Finishing &job, const ColumnTerms &terms,
                      int64_t matrix, int64_t firstRow, int rowStep,
                      int64_t column, int mostRows = INT32_MAX)
      : job(job), results(Form::narrow(job.results)), hasBias(terms.bias) {
    int span = int(lesser<int64_t>(job.rows - firstRow,
                                   lesser(mostRows, Count * rowStep)));
    bool exists = column < job.columns;
    strip = {outputIndex(job, matrix, firstRow, column),
             rowStep * job.outputRowStride,
             exists ? (span + rowStep - 1) / rowStep : 0,
             Form::kIsUsual ? kQuad : quadSize(column, job.columns),
             Form::kIsUsual};
    loadResidual(results, strip, residual);

    Strip place = {matrix * job.termBatchStride + column, 0, exists,
                   strip.columns, Form::kIsUsual};
    multipliers = loadTerms(terms.multipliers, place, job.multiplier);
    bias = loadTerms(terms.bias, place, 0);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      corrections[i] = terms.corrections && exists && i < strip.columns
                           ? terms.corrections[place.first + i]
                           : 0;
    QRT_UNROLLED
    for (int r = 0; r < Count; ++r) {
      int64_t row = firstRow + r * rowStep;
      rowScales[r] = job.rowScales && r < strip.rows ? job.rowScales[row] : 1;
      rowCorrections[r] =
          !Form::kIsUsual && job.rowCorrections && r < strip.rows
              ? job.rowCorrections[matrix * job.rows + row]
              : 0;
    }
  }

  QRT_DEVICE int64_t correction(int r, int i) const {
    return corrections[i] + rowCorrections[r];
  }

  /// For sums that fit i32 with their corrections.
  QRT_DEVICE void finishIntegers(const Words (&sums)[Count]) const {
    Floats reals[Count];
    forEachElement<Count>([&](int r, int i) {
      reals[r][i] = float(int32_t(sums[r][i] + uint32_t(correction(r, i))));
    });
    finish(reals);
  }

  QRT_DEVICE void finish(Floats (&reals)[Count]) const {
    if (job.rowScales)
      forEachElement<Count>(
          [&](int r, int i) { reals[r][i] *= rowScales[r] * multipliers[i]; });
    else
      forEachElement<Count>(
          [&](int r, int i) { reals[r][i] *= multipliers[i]; });
    if (hasBias)
      forEachElement<Count>([&](int r, int i) { reals[r][i] += bias[i]; });
    storeResults(results, reals, residual, strip);
  }

private:
  static QRT_DEVICE Floats loadTerms(const float *data, const Strip &place,
                                     float fallback) {
    if (!Form::kIsUsual)
      return loadOr(data, place.first, place.columns, fallback);
    Floats terms = {{fallback, fallback, fallback, fallback}};
    if (data && place.rows)
      terms = loadVector<Floats>(data + place.first);
    return terms;
  }

  const Finishing &job;
  Results results;
  Strip strip;
  Words residual[Count];
  Floats multipliers, bias;
  bool hasBias;
  int64_t corrections[kQuad], rowCorrections[Count];
  float rowScales[Count];
};

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_FINISHING_H
