//===- Layer.cpp - A layer with weights on a device -----------------------===//

#include "CUDA/Layer.h"
#include "CUDA/Product.h"
#include "Common/WeightSums.h"

using namespace qrt;
using namespace qrt::cuda;

qrt_status Layer::uploadRecord(Context &context) {
  if (spec.kind == LayerSpec::Kind::Conv2d)
    return QRT_OK;
  Expert expert = {spec.kind == LayerSpec::Kind::Packed,
                   matrix,
                   weights.data(),
                   planes,
                   terms(),
                   spec.epilogue.clamp_min,
                   spec.epilogue.clamp_max};
  return record.upload(context, &expert, sizeof(expert));
}

/// `Staged` is the type of a depthwise weight.
template <typename Staged, typename Weight>
static qrt_status uploadDepthwise(Context &context, const Weight *weights,
                                  int64_t taps, Layer &layer) {
  int64_t channels = layer.spec.outputChannels;
  return uploadFilled<Staged>(
      context, layer.weights, taps * channels, [&](Staged *staged) {
        for (int64_t channel = 0; channel < channels; ++channel)
          for (int64_t tap = 0; tap < taps; ++tap)
            staged[tap * channels + channel] = weights[channel * taps + tap];
      });
}

/// `Staged` is the type of a plane. An i16 weight needs no offset.
template <typename Staged, typename Weight>
static qrt_status uploadPlanes(Context &context, const Weight *weights,
                               int64_t depth, Layer &layer) {
  constexpr int kPlanes = sizeof(Weight) / sizeof(Staged);
  layer.planes = kPlanes;
  int64_t groups = layer.spec.groups,
          columns = layer.spec.outputChannels / groups;
  int64_t stride = padForBlas(depth);
  int64_t plane = saturatingProduct({padForBlas(columns), stride});
  return uploadFilled<Staged>(
      context, layer.weights, saturatingProduct({groups, kPlanes, plane}),
      [&](Staged *staged) {
        for (int64_t column = 0; column < groups * columns; ++column) {
          Staged *low = staged + column / columns * kPlanes * plane +
                        column % columns * stride;
          for (int64_t k = 0; k < depth; ++k) {
            Weight weight = weights[column * depth + k];
            low[k] = Staged(weight);
            if constexpr (kPlanes == 2)
              low[plane + k] = Staged((weight - low[k]) / 256);
          }
        }
      });
}

/// sum((x - zx) * w) = sum(x' * w) - (zx - offset) * sum(w), where x' is the
/// staged input. The last term is constant, so it joins the bias.
static qrt_status uploadCorrections(Context &context, const DenseSource &source,
                                    Layer &layer) {
  const qrt_encoding &input = layer.spec.input;
  int64_t zeroPoint =
      layer.isDepthwise ? 0 : input.zero_point - planeOffset(input.dtype);
  auto correct = [&](int64_t column) {
    auto [correction, bound] =
        sumColumn(source, column, zeroPoint, largestCentered(input));
    layer.fitsInt32 &= bound <= INT32_MAX;
    return correction;
  };
  return uploadValues<int64_t>(context, layer.corrections,
                               layer.spec.outputChannels, correct);
}

static qrt_status uploadDense(Context &context, const DenseSource &source,
                              Layer &layer) {
  const LayerSpec &spec = layer.spec;
  int64_t columns = spec.outputChannels;
  if (columns == 0)
    return QRT_OK;
  const qrt_tensor *weight = source.weight;
  int64_t depth = countElements(*weight) / columns;
  layer.isDepthwise = spec.groups > 1 && spec.inputChannels == spec.groups &&
                      columns == spec.groups;
  QRT_TRY(layer.bias.upload(context, source.floatBias()));
  if (!spec.isInteger())
    return layer.isDepthwise
               ? uploadDepthwise<float>(context, dataOf<float>(weight), depth,
                                        layer)
               : uploadPlanes<float>(context, dataOf<float>(weight), depth,
                                     layer);

  QRT_TRY(checkIntegerDepth(context, depth));
  const auto *scales = dataOf<float>(source.scales);
  QRT_TRY(
      uploadValues<float>(context, layer.multipliers, columns, [&](int64_t n) {
        return spec.input.scale * scales[n];
      }));
  QRT_TRY(uploadCorrections(context, source, layer));
  auto uploadIntegers = [&](const auto *weights) {
    return layer.isDepthwise
               ? uploadDepthwise<int16_t>(context, weights, depth, layer)
               : uploadPlanes<int8_t>(context, weights, depth, layer);
  };
  return weight->dtype == QRT_I8 ? uploadIntegers(dataOf<int8_t>(weight))
                                 : uploadIntegers(dataOf<int16_t>(weight));
}

qrt_status Layer::prepare(Context &context, const DenseSource &source) {
  QRT_TRY(uploadDense(context, source, *this));
  return uploadRecord(context);
}
