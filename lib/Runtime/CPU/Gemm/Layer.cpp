//===- Layer.cpp - Layers that run as matrix products ---------------------===//

#include "CPU/Gemm/Layer.h"
#include "Common/Encoding.h"
#include "Common/WeightSums.h"

#include <utility>

using namespace qrt;
using namespace qrt::cpu;

/// Fills `buffer` with value(column), then a vector of zeros, and points
/// `array` at it.
template <typename T, typename Value>
static qrt_status fillByColumn(Context &context, Buffer &buffer,
                               const T *&array, int64_t columns, Value value) {
  QRT_TRY(buffer.reserveZeros(context, (columns + kMaxLanes) * sizeof(T)));
  for (int64_t column = 0; column < columns; ++column)
    buffer.data<T>()[column] = T(value(column));
  array = buffer.data<T>();
  return QRT_OK;
}

/// If the bound on the sums fits int32 in every column, sums that wrap on the
/// way still end at the exact value.
qrt_status DenseLayer::computeCorrections(Context &context,
                                          const DenseSource &source) {
  int64_t zeroPoint = makeDecoder(spec.input).zeroPoint;
  bool fitsInt32 = true;
  auto correct = [&](int64_t column) {
    auto [correction, bound] =
        sumColumn(source, column, zeroPoint, largestCentered(spec.input));
    fitsInt32 &= bound <= INT32_MAX;
    return correction;
  };
  QRT_TRY(fillByColumn(context, wideCorrections, weights.wideCorrections,
                       layout.columns(), correct));
  if (!fitsInt32)
    return QRT_OK;
  const int64_t *wide = std::exchange(weights.wideCorrections, nullptr);
  return fillByColumn(context, corrections, weights.corrections,
                      layout.columns(),
                      [&](int64_t column) { return wide[column]; });
}

qrt_status DenseLayer::prepareColumns(Context &context,
                                      const DenseSource &source) {
  if (const qrt_tensor *given = source.floatBias())
    QRT_TRY(fillByColumn(
        context, bias, weights.bias, layout.columns(),
        [&](int64_t column) { return dataOf<float>(given)[column]; }));
  if (!layout.isInteger)
    return QRT_OK;
  auto multiply = [&](int64_t column) {
    float multiplier = spec.input.scale * dataOf<float>(source.scales)[column];
    weights.largestMultiplier = std::max(weights.largestMultiplier, multiplier);
    return multiplier;
  };
  QRT_TRY(fillByColumn(context, multipliers, weights.multipliers,
                       layout.columns(), multiply));
  return computeCorrections(context, source);
}

qrt_status DenseLayer::preparePanels(Context &context,
                                     const qrt_tensor &weight) {
  // The saturating kernels keep their sums in int32 throughout.
  if (weights.corrections)
    QRT_TRY(outliers.trySplitting(context, layout, weight, interleaved));
  if (layout.splitsOutliers)
    weights.outliers = &outliers;
  else
    QRT_TRY(interleaveAll(context, layout, weight, interleaved));
  weights.interleaved = interleaved.data();
  return QRT_OK;
}

qrt_status DenseLayer::prepare(Context &context, const DenseSource &source) {
  layout =
      PanelLayout(context.kernels(), spec.input.dtype, source.weight->dtype);
  layout.groupColumns = spec.outputChannels;
  layout.runLength = spec.inputChannels;
  QRT_TRY(prepareColumns(context, source));
  return preparePanels(context, *source.weight);
}

Gemm Layer::makeGemm(const LayerSpec &callSpec,
                     const Geometry &geometry) const {
  Gemm gemm;
  gemm.layout = layout;
  gemm.weights = weights;
  // A packed layer takes either kind of input.
  gemm.layout.isInteger = callSpec.isInteger();
  gemm.geometry = geometry;
  gemm.inputEncoding = makeDecoder(callSpec.input);
  gemm.epilogue = makeEpilogue(callSpec.epilogue, callSpec.rounding);
  return gemm;
}

Gemm Layer::makeGemm(const LayerCall &call) const {
  Gemm gemm = makeGemm(call.spec, call.geometry);
  gemm.input = dataOf(call.input);
  gemm.rowScales = dataOf<float>(call.rowScales);
  gemm.residual = dataOf(call.residual);
  gemm.output = dataOf(call.output);
  return gemm;
}

qrt_status DenseLayer::runLinear(Context &context,
                                 const LayerCall &call) const {
  return runGemm(context, makeGemm(call));
}
