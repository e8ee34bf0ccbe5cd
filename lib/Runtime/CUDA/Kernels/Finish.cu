//===- Finish.cu - From sums to outputs -----------------------------------===//
//
// A thread finishes four columns of `Rows` rows, which share the column terms.
//
//===----------------------------------------------------------------------===//

#include "CUDA/Kernels/Finisher.h"

using namespace qrt;
using namespace qrt::cuda;

static constexpr int kManyRows = 2;

static QRT_DEVICE Floats addPartialSums(const FinishJob &job,
                                        const uint32_t *sums, Words first) {
  // Loading a few before adding any hides their latency.
  constexpr int kAhead = 8;
  Floats total = {{floatOf(first[0]), floatOf(first[1]), floatOf(first[2]),
                   floatOf(first[3])}};
  for (int start = 1; start < job.parts; start += kAhead) {
    Floats parts[kAhead];
    QRT_UNROLLED
    for (int part = 0; part < kAhead; ++part)
      parts[part] =
          start + part < job.parts
              ? loadVector<Floats>(sums + (start + part) * job.partStride)
              : Floats{};
    QRT_UNROLLED
    for (int part = 0; part < kAhead; ++part) {
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        total[i] += parts[part][i];
    }
  }
  return total;
}

static QRT_DEVICE Floats addPlanes(const FinishJob &job, const uint32_t *sums,
                                   const Finisher<> &finisher,
                                   const Finisher<>::Rows<1> &rows) {
  int64_t total[kQuad] = {};
  for (int left = 0; left < job.parts; ++left)
    for (int right = 0; right < job.rightPlanes; ++right) {
      auto plane = loadVector<Words>(sums + left * job.partStride +
                                     right * job.rightPlaneStride);
      QRT_UNROLLED
      for (int i = 0; i < kQuad; ++i)
        total[i] += int32_t(plane[i]) * (int64_t(1) << 8 * (left + right));
    }
  Floats reals;
  QRT_UNROLLED
  for (int i = 0; i < kQuad; ++i)
    reals[i] = float(total[i] + finisher.correction(rows, 0, i));
  return reals;
}

template <SumKind Kind, int Rows>
QRT_ITEM_KERNEL finishKernel(QRT_PARAMETER FinishJob job) {
  int64_t quads = (job.columns + kQuad - 1) / kQuad;
  int64_t strips = (job.rows + Rows - 1) / Rows;
  int64_t strip = itemIndex() / quads;
  int64_t column = (itemIndex() - strip * quads) * kQuad;
  int64_t matrix = strip < strips ? 0 : strip / strips;
  int64_t firstRow = (strip - matrix * strips) * Rows;
  beginKernel();
  if (matrix >= job.batch)
    return;

  int64_t sumRow = Rows == 1 && job.sumRows ? job.sumRows[firstRow] : firstRow;
  if (Rows == 1 && sumRow < 0) {
    if (sumRow == kZeroRow)
      storeBitsAs<uint32_t>(job.results.output,
                            outputIndex(job, matrix, firstRow, column),
                            quadSize(column, job.columns), {});
    return;
  }
  const uint32_t *sums = static_cast<const uint32_t *>(job.sums) +
                         matrix * job.sumBatchStride +
                         sumRow * job.sumRowStride + column;
  Words loaded[Rows] = {};
  QRT_UNROLLED
  for (int r = 0; r < Rows; ++r)
    if (firstRow + r < job.rows)
      loaded[r] = loadVector<Words>(sums + r * job.sumRowStride);

  Finisher<> finisher(job, job.terms, matrix, firstRow, Rows);
  finisher.moveToColumn(column);
  auto rows = finisher.takeRows<Rows>(0, 1);
  if constexpr (Kind == SumKind::Narrow)
    return finisher.finishIntegers(rows, loaded);
  Floats reals[Rows];
  if constexpr (Kind == SumKind::Wide)
    reals[0] = addPlanes(job, sums, finisher, rows);
  else if constexpr (Rows == 1)
    reals[0] = addPartialSums(job, sums, loaded[0]);
  else
    forEachElement<Rows>(
        [&](int r, int i) { reals[r][i] = floatOf(loaded[r][i]); });
  finisher.finish<Kind == SumKind::Wide>(rows, reals);
}

qrt_status qrt::cuda::finish(Context &context, const FinishJob &job) {
  auto run = [&](void (*kernel)(FinishJob), int rows) {
    return launch(context, kernel,
                  itemShape(job.batch * divideCeil(job.rows, rows) *
                            divideCeil(job.columns, kQuad)),
                  job);
  };
  if (job.kind == SumKind::Narrow)
    return run(finishKernel<SumKind::Narrow, kManyRows>, kManyRows);
  if (job.kind == SumKind::Wide)
    return run(finishKernel<SumKind::Wide, 1>, 1);
  if (job.parts > 1 || job.sumRows)
    return run(finishKernel<SumKind::Real, 1>, 1);
  return run(finishKernel<SumKind::Real, kManyRows>, kManyRows);
}
