//===- Finisher.h - The epilogue of a product, in registers -----*- C++ -*-===//

#ifndef QRT_CUDA_KERNELS_FINISHER_H
#define QRT_CUDA_KERNELS_FINISHER_H

#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Strips.h"

namespace qrt::cuda {

QRT_DEVICE int64_t outputIndex(const Finishing &job, int64_t matrix,
                               int64_t row, int64_t column) {
  return matrix * job.outputBatchStride + row * job.outputRowStride + column;
}

/// A form is what is known of an epilogue when it is compiled.
struct AnyForm {
  static constexpr bool kIsUsual = false, kHasRowScales = true;
  static constexpr bool kHasWideResidual = true;
  static QRT_DEVICE Results narrow(Results results) { return results; }
};

/// For a job that isUsual. QRT_I8 stands for either kind of byte.
template <qrt_dtype Output, qrt_dtype Residual>
struct UsualForm {
  static constexpr bool kIsUsual = true, kHasRowScales = Output == QRT_F32;
  static constexpr bool kHasWideResidual = Residual == QRT_F32;
  static QRT_DEVICE bool fits(const Finishing &job) {
    const Epilogue &epilogue = job.results.epilogue;
    auto matches = [](qrt_dtype actual, qrt_dtype own) {
      return actual == own || (actual == QRT_U8 && own == QRT_I8);
    };
    // An encoder has the clamp in its own bounds.
    bool clamps = epilogue.clampMin > -INFINITY || epilogue.clampMax < INFINITY;
    return matches(epilogue.outputType, Output) &&
           matches(epilogue.residualType, Residual) &&
           (kHasRowScales || !job.rowScales) && (Output == QRT_I8 || !clamps);
  }
  /// The same, with constants by which the compiler drops the other cases.
  static QRT_DEVICE Results narrow(Results results) {
    results.epilogue.outputType = Output;
    results.epilogue.residualType = Residual;
    results.epilogue.output.rounding = 0;
    results.epilogue.clampMin = -INFINITY;
    results.epilogue.clampMax = INFINITY;
    return results;
  }
};

/// Calls `visit` with the first of `Forms` that fits the job, or with AnyForm.
template <typename... Forms, typename Visit>
QRT_DEVICE void withForm(const Finishing &job, Visit visit) {
  auto attempt = [&](auto form) {
    if (!form.fits(job))
      return false;
    visit(form);
    return true;
  };
  if (!job.isUsual || !(attempt(Forms()) || ...))
    visit(AnyForm());
}

/// Finishes a quad of columns, a few rows at a time.
template <typename Form = AnyForm>
class Finisher {
public:
  /// Rows on their way to the output, with their residual.
  template <int Count>
  struct Rows {
    Strip strip;
    Words residual[Count];
  };

  /// Rows count from `firstRow`. Those past the result or past `mostRows` are
  /// left out.
  QRT_DEVICE Finisher(const Finishing &job, const ColumnTerms &terms,
                      int64_t matrix, int64_t firstRow, int mostRows)
      : job(job), terms(terms), results(Form::narrow(job.results)),
        firstTerm(matrix * job.termBatchStride),
        firstOutput(outputIndex(job, matrix, firstRow, 0)),
        rowScales(job.rowScales ? job.rowScales + firstRow : nullptr),
        firstCorrection(matrix * job.rows + firstRow),
        rowCount(int(lesser<int64_t>(job.rows - firstRow, mostRows))) {}

  /// Starts to load the terms of the quad at `first`.
  QRT_DEVICE void moveToColumn(int64_t first) {
    column = first;
    bool exists = column < job.columns;
    width = Form::kIsUsual ? kQuad : quadSize(column, job.columns);
    height = exists ? rowCount : 0;
    // A quad past the result takes the first one's.
    int64_t term = firstTerm + (exists ? column : 0);
    multipliers = loadTerms(terms.multipliers, term, job.multiplier);
    bias = loadTerms(terms.bias, term, -0.0f);
    QRT_UNROLLED
    for (int i = 0; i < kQuad; ++i)
      corrections[i] =
          terms.corrections && i < width ? terms.corrections[term + i] : 0;
  }

  /// Starts to load the residual of every `step`-th row from `first` on.
  template <int Count>
  QRT_DEVICE Rows<Count> takeRows(int first, int step) const {
    Rows<Count> rows;
    int64_t stride =
        Form::kIsUsual ? int32_t(job.outputRowStride) : job.outputRowStride;
    rows.strip = Strip{firstOutput + column, stride, height, width, first, step,
                       Form::kIsUsual};
    loadResidual(results, rows.strip, rows.residual);
    return rows;
  }

  template <int Count>
  QRT_DEVICE int64_t correction(const Rows<Count> &rows, int r, int i) const {
    if (Form::kIsUsual || !job.rowCorrections || !rows.strip.has(r))
      return corrections[i];
    return corrections[i] +
           job.rowCorrections[firstCorrection + rows.strip.rowOf(r)];
  }

  /// For sums that fit i32 with their corrections.
  template <int Count>
  QRT_DEVICE void finishIntegers(const Rows<Count> &rows,
                                 const Words (&sums)[Count]) const {
    Floats reals[Count];
    forEachElement<Count>([&](int r, int i) {
      reals[r][i] =
          float(int32_t(sums[r][i] + uint32_t(correction(rows, r, i))));
    });
    finish<true>(rows, reals);
  }

  /// The sums of a dense integer layer take the product of their scales. That
  /// of two range scales could leave the range of f32.
  template <bool JoinsScales = false, int Count>
  QRT_DEVICE void finish(const Rows<Count> &rows,
                         Floats (&reals)[Count]) const {
    int scaledRows = Form::kHasRowScales && rowScales ? height : INT32_MIN;
    QRT_UNROLLED
    for (int r = 0; r < Count; ++r) {
      int row = rows.strip.rowOf(r);
      float scale = row < scaledRows ? rowScales[row] : 1;
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        reals[r][i] = (JoinsScales ? reals[r][i] * (scale * multipliers[i])
                                   : reals[r][i] * multipliers[i] * scale) +
                      bias[i];
    }
    storeResults(results, reals, rows.residual, rows.strip);
  }

private:
  QRT_DEVICE Floats loadTerms(const float *data, int64_t term,
                              float fallback) const {
    if (Form::kIsUsual && data)
      return loadVector<Floats>(data + term);
    return loadOr(data, term, width, fallback);
  }

  const Finishing &job;
  ColumnTerms terms;
  Results results;
  int64_t firstTerm, firstOutput;
  const float *rowScales;
  int64_t firstCorrection, column = 0;
  int rowCount, width = 0, height = 0;
  Floats multipliers = {}, bias = {};
  int64_t corrections[kQuad] = {};
};

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_FINISHER_H
