//===- Layer.cpp - A layer with packed weights ----------------------------===//

#include "CPU/Layer.h"
#include "CPU/PackedLayer.h"
#include "CPU/Sliding.h"
#include "CPU/Taming.h"
#include "CPU/Winograd.h"
#include "Common/Encoding.h"

#include <cmath>
#include <memory>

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

template <typename Weight>
static WeightSums sumWeights(const Weight *weights, int64_t count) {
  // So many fit 16 bits, in which the compiler's vectors add them fastest.
  constexpr int64_t kPiece = INT16_MAX / kLargestWeight;
  WeightSums sums;
  for (int64_t first = 0; first < count; first += kPiece) {
    int16_t sum = 0, magnitude = 0;
    for (int64_t k = first; k < std::min(first + kPiece, count); ++k) {
      sum += weights[k];
      magnitude += std::abs(weights[k]);
    }
    sums.sum += sum;
    sums.magnitude += magnitude;
  }
  return sums;
}

WeightSums qrt::cpu::sumColumn(const qrt_tensor &weight, int64_t column,
                               int64_t depth) {
  auto sumFrom = [&](const auto *weights) {
    return sumWeights(weights + column * depth, depth);
  };
  return weight.dtype == QRT_I8
             ? sumFrom(static_cast<const int8_t *>(weight.data))
             : sumFrom(static_cast<const int16_t *>(weight.data));
}

/// |acc| <= max|x - zx| * sum|w| + |bias|. If that fits int32 in every column,
/// sums that wrap on the way still end at the exact value.
static qrt_status computeCorrections(Context &context, Layer &layer,
                                     const qrt_tensor &weight,
                                     const int32_t *bias) {
  int64_t columns = layer.packing.columns();
  int64_t depth = layer.packing.runs * layer.packing.runLength;
  int64_t zeroPoint = makeDecoder(layer.input).zeroPoint;
  int64_t largestInput = largestCentered(layer.input);
  bool fitsInt32 = true;
  auto correct = [&](int64_t column) {
    auto [sum, magnitude] = sumColumn(weight, column, depth);
    int64_t offset = bias ? bias[column] : 0;
    fitsInt32 &= largestInput * magnitude + std::abs(offset) <= INT32_MAX;
    return offset - zeroPoint * sum;
  };
  QRT_TRY(
      fillByColumn<int64_t>(context, layer.wideCorrections, columns, correct));
  if (!fitsInt32)
    return QRT_OK;
  return fillByColumn<int32_t>(
      context, layer.corrections, columns, [&](int64_t column) {
        return layer.wideCorrections.data<int64_t>()[column];
      });
}

qrt_status qrt::cpu::packLayer(Context &context, const Packing &packing,
                               const qrt_tensor &weight, Buffer &packed) {
  QRT_TRY(packed.reserve(context, packing.bytes()));
  context.runRanges(packing.panels(),
                    double(packing.steps()) * packing.panelWidth(),
                    [&](Range panels) {
                      packWeights(packing, panels, weight, packed.data());
                    });
  return QRT_OK;
}

qrt_status qrt::cpu::createLayer(Context &context, const LayerInfo &info,
                                 const qrt_tensor &weight,
                                 const qrt_tensor *scales,
                                 const qrt_tensor *bias, qrt_layer **result) {
  const Packing &packing = info.packing;
  std::unique_ptr<Layer> layer(new Layer(info));
  if (!layer)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate a layer");

  bool hasFloatBias = bias && bias->dtype == QRT_F32;
  if (hasFloatBias)
    QRT_TRY(fillByColumn<float>(
        context, layer->bias, packing.columns(), [&](int64_t column) {
          return static_cast<const float *>(bias->data)[column];
        }));
  if (packing.isInteger) {
    float inputScale = info.hasRowScales ? 1 : info.input.scale;
    QRT_TRY(fillByColumn<float>(
        context, layer->multipliers, packing.columns(), [&](int64_t column) {
          float multiplier =
              inputScale * static_cast<const float *>(scales->data)[column];
          if (std::isnan(multiplier) ||
              std::abs(multiplier) > layer->largestMultiplier)
            layer->largestMultiplier = std::abs(multiplier);
          return multiplier;
        }));
    const auto *integerBias = bias && !hasFloatBias
                                  ? static_cast<const int32_t *>(bias->data)
                                  : nullptr;
    QRT_TRY(computeCorrections(context, *layer, weight, integerBias));
  }
  QRT_TRY(prepareWinograd(context, *layer, weight));
  QRT_TRY(packTamedWeights(context, *layer, weight));
  if (!layer->packing.isTamed)
    QRT_TRY(packLayer(context, layer->packing, weight, layer->packed));
  QRT_TRY(packSlidingWeights(context, *layer, weight));
  *result = layer.release();
  return context.announceLayer();
}

Gemm LayerInfo::makeGemm(const Geometry &geometry) const {
  Gemm gemm;
  gemm.packing = packing;
  gemm.geometry = geometry;
  gemm.inputEncoding = makeDecoder(input);
  gemm.epilogue = makeEpilogue(epilogue, rounding);
  return gemm;
}

Gemm LayerInfo::makeGemm(const Geometry &geometry, const qrt_tensor &values,
                         const qrt_tensor *rowScales,
                         const qrt_tensor *residual,
                         const qrt_tensor &output) const {
  Gemm gemm = makeGemm(geometry);
  gemm.input = static_cast<const char *>(values.data);
  if (rowScales)
    gemm.rowScales = static_cast<const float *>(rowScales->data);
  if (residual)
    gemm.residual = static_cast<const char *>(residual->data);
  gemm.output = static_cast<char *>(output.data);
  return gemm;
}

Weights Layer::weights() const {
  Weights arrays;
  arrays.packed = packed.data();
  arrays.corrections = corrections.data<int32_t>();
  if (!arrays.corrections)
    arrays.wideCorrections = wideCorrections.data<int64_t>();
  arrays.multipliers = multipliers.data<float>();
  arrays.bias = bias.data<float>();
  arrays.largestMultiplier = largestMultiplier;
  arrays.extraStarts = extraStarts.data<int64_t>();
  arrays.extraSteps = extraSteps.data<int64_t>();
  arrays.movedStarts = movedStarts.data<int64_t>();
  arrays.moved = moved.data<MovedWeight>();
  return arrays;
}

qrt_status Layer::run(Context &context, const Geometry &geometry,
                      const qrt_tensor &values, const qrt_tensor *rowScales,
                      const qrt_tensor *residual,
                      const qrt_tensor &output) const {
  Gemm gemm = makeGemm(geometry, values, rowScales, residual, output);
  gemm.weights = weights();
  if (mayUseWinograd && prefersWinograd(gemm))
    return runWinograd(context, *this, gemm);
  if (!sliding.data() || geometry.y.input == 0 || geometry.x.input == 0 ||
      geometry.outputPixels() == 0)
    return runGemm(context, gemm);
  runSliding(context, *this, gemm);
  return QRT_OK;
}

void qrt_cpu_layer_destroy(qrt_layer *handle) {
  auto *layer = castHandle<Layer>(handle);
  if (layer && layer->kind == LayerInfo::Kind::Packed)
    delete static_cast<PackedLayer *>(layer);
  else
    delete layer;
}
