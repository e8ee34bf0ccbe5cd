//===- Layer.cpp - Layers that run as matrix products ---------------------===//

#include "CPU/Gemm/Layer.h"
#include "Common/Encoding.h"
#include "Common/WeightSums.h"

#include <cmath>

using namespace qrt;
using namespace qrt::cpu;

/// Fills `buffer` with value(column), then a vector of zeros.
template <typename T, typename Value>
static qrt_status fillByColumn(Context &context, Buffer &buffer,
                               int64_t columns, Value value) {
  QRT_TRY(buffer.reserve(context, (columns + kMaxLanes) * sizeof(T)));
  for (int64_t column = 0; column < columns + kMaxLanes; ++column)
    buffer.data<T>()[column] = column < columns ? T(value(column)) : T(0);
  return QRT_OK;
}

/// |acc| <= max|x - zx| * sum|w| + |bias|. If that fits int32 in every column,
/// sums that wrap on the way still end at the exact value.
qrt_status DenseLayer::computeCorrections(Context &context,
                                          const qrt_tensor &weight,
                                          const int32_t *integerBias) {
  int64_t columns = layout.columns();
  int64_t depth = layout.runs * layout.runLength;
  int64_t zeroPoint = makeDecoder(spec.input).zeroPoint;
  int64_t largestInput = largestCentered(spec.input);
  bool fitsInt32 = true;
  auto correct = [&](int64_t column) {
    auto [sum, magnitude] = sumColumn(weight, column, depth);
    int64_t offset = integerBias ? integerBias[column] : 0;
    fitsInt32 &= largestInput * magnitude + std::abs(offset) <= INT32_MAX;
    return offset - zeroPoint * sum;
  };
  QRT_TRY(fillByColumn<int64_t>(context, wideCorrections, columns, correct));
  if (!fitsInt32)
    return QRT_OK;
  return fillByColumn<int32_t>(
      context, corrections, columns,
      [&](int64_t column) { return wideCorrections.data<int64_t>()[column]; });
}

qrt_status DenseLayer::prepareColumns(Context &context,
                                      const DenseSource &source) {
  bool hasFloatBias = source.bias && source.bias->dtype == QRT_F32;
  if (hasFloatBias)
    QRT_TRY(fillByColumn<float>(
        context, bias, layout.columns(),
        [&](int64_t column) { return dataOf<float>(source.bias)[column]; }));
  if (!layout.isInteger)
    return QRT_OK;
  float inputScale = spec.hasRowScales ? 1 : spec.input.scale;
  QRT_TRY(fillByColumn<float>(
      context, multipliers, layout.columns(), [&](int64_t column) {
        float multiplier = inputScale * dataOf<float>(source.scales)[column];
        if (std::isnan(multiplier) || std::abs(multiplier) > largestMultiplier)
          largestMultiplier = std::abs(multiplier);
        return multiplier;
      }));
  return computeCorrections(context, *source.weight,
                            hasFloatBias ? nullptr
                                         : dataOf<int32_t>(source.bias));
}

qrt_status DenseLayer::preparePanels(Context &context,
                                     const qrt_tensor &weight) {
  // The saturating kernels keep their sums in int32 throughout.
  if (corrections.data())
    QRT_TRY(outliers.trySplitting(context, layout, weight, interleaved));
  if (layout.splitsOutliers)
    return QRT_OK;
  return interleaveAll(context, layout, weight, interleaved);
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

Weights DenseLayer::weights() const {
  Weights arrays;
  arrays.interleaved = interleaved.data();
  arrays.corrections = corrections.data<int32_t>();
  if (!arrays.corrections)
    arrays.wideCorrections = wideCorrections.data<int64_t>();
  arrays.multipliers = multipliers.data<float>();
  arrays.bias = bias.data<float>();
  arrays.largestMultiplier = largestMultiplier;
  arrays.extraStarts = outliers.extraStarts.data<int64_t>();
  arrays.extraSteps = outliers.extraSteps.data<int64_t>();
  arrays.outlierStarts = outliers.listStarts.data<int64_t>();
  arrays.outliers = outliers.list.data<OutlierWeight>();
  return arrays;
}

qrt_status DenseLayer::runLinear(Context &context,
                                 const LayerCall &call) const {
  Gemm gemm = makeGemm(call);
  gemm.weights = weights();
  return runGemm(context, gemm);
}
