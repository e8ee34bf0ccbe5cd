//===- LayerChecks.cpp - Arguments of layers with weights -----------------===//

#include "Common/LayerChecks.h"
#include "Common/Sizes.h"

#include <cinttypes>
#include <cmath>

using namespace qrt;

/// The element type that the unchecked `weight` should have beside `input`.
static qrt_dtype weightTypeFor(const qrt_encoding &input,
                               const qrt_tensor *weight) {
  if (input.dtype == QRT_F32)
    return QRT_F32;
  return weight && weight->dtype == QRT_I16 ? QRT_I16 : QRT_I8;
}

static qrt_status checkShortWeights(const Checker &check,
                                    const qrt_tensor &weight) {
  if (weight.dtype != QRT_I16)
    return QRT_OK;
  const auto *values = dataOf<int16_t>(&weight);
  for (int64_t index = 0, size = countElements(weight); index < size; ++index)
    if (std::abs(values[index]) > kLargestWeight)
      return check.reject(
          "expected i16 weights in [-%d, %d], but got %d at index %" PRId64,
          kLargestWeight, kLargestWeight, values[index], index);
  return QRT_OK;
}

/// The type and the shape of the weight are checked already.
static qrt_status checkConstants(const Checker &check, const LayerSpec &spec,
                                 const DenseSource &source) {
  auto [weight, scales, bias] = source;
  int64_t columns = spec.outputChannels;
  if (bias) {
    bool isInteger = spec.isInteger() && bias->dtype == QRT_I32;
    QRT_TRY(
        check.tensor("bias", bias, isInteger ? QRT_I32 : QRT_F32, {columns}));
  }
  if (!spec.isInteger())
    return check.absent("weight scales", scales);
  QRT_TRY(check.tensor("weight scales", scales, QRT_F32, {columns}));
  for (int64_t column = 0; column < columns; ++column) {
    float scale = static_cast<const float *>(scales->data)[column];
    if (!std::isfinite(scale) || scale <= 0)
      return check.reject("expected finite, positive weight scales, but got %g "
                          "for channel %" PRId64,
                          scale, column);
  }
  return checkShortWeights(check, *weight);
}

qrt_status qrt::readLinearDescriptor(const Checker &check,
                                     const qrt_linear_desc *given,
                                     LayerSpec &spec) {
  qrt_linear_desc desc;
  QRT_TRY(check.read(given, desc, &desc.epilogue));
  spec.input = desc.input;
  spec.hasRowScales = desc.has_row_scales != 0;
  spec.epilogue = desc.epilogue;
  spec.rounding = desc.rounding;
  if (spec.hasRowScales) {
    spec.input.scale = 1;
    QRT_TRY(check.integerEncoding("input", spec.input));
  } else {
    QRT_TRY(check.encoding("input", spec.input));
  }
  return check.epilogue(spec.epilogue);
}

qrt_status qrt::checkLinear(const Checker &check, LayerCall &call) {
  auto &[input, rowScales, bias, residual, output, spec, geometry] = call;
  QRT_TRY(check.holds("input", input, spec.input.dtype, 1));

  qrt_tensor type = withElementType(*input, input->dtype);
  int64_t &width = type.shape[type.rank - 1];
  width = spec.inputChannels;
  QRT_TRY(check.tensor("input", input, type));
  width = spec.outputChannels;
  QRT_TRY(check.results(spec.epilogue, residual, output, type));
  QRT_TRY(spec.hasRowScales
              ? check.tensor("row scales", rowScales, perRow(type, QRT_F32))
              : check.absent("row scales", rowScales));

  geometry.batch = countElements(*input, 1);
  geometry.channels = spec.inputChannels;
  return QRT_OK;
}

qrt_status qrt::checkPrepare(const Checker &check, const qrt_linear_desc *given,
                             const DenseSource &source, LayerSpec &spec) {
  const qrt_tensor *weight = source.weight;
  QRT_TRY(readLinearDescriptor(check, given, spec));
  QRT_TRY(check.tensor("weight", weight, weightTypeFor(spec.input, weight),
                       {kAnyExtent, kAnyExtent}));
  spec.kind = LayerSpec::Kind::Linear;
  spec.outputChannels = weight->shape[0];
  spec.inputChannels = weight->shape[1];
  return checkConstants(check, spec, source);
}

qrt_status qrt::checkPrepare(const Checker &check, const qrt_conv2d_desc *given,
                             const DenseSource &source, LayerSpec &spec) {
  const qrt_tensor *weight = source.weight;
  qrt_conv2d_desc desc;
  QRT_TRY(check.read(given, desc, &desc.epilogue));
  QRT_TRY(check.encoding("input", desc.input));
  QRT_TRY(check.epilogue(desc.epilogue));
  QRT_TRY(checkWindow(check, desc.window, 1));
  const int32_t *kernel = desc.window.kernel;
  QRT_TRY(check.tensor("weight", weight, weightTypeFor(desc.input, weight),
                       {kAnyExtent, kernel[0], kernel[1], kAnyExtent}));
  if (desc.groups < 1 || weight->shape[0] % desc.groups != 0)
    return check.reject(
        "expected a positive group count that divides the %" PRId64
        " output channels, but got %d",
        weight->shape[0], desc.groups);

  spec.kind = LayerSpec::Kind::Conv2d;
  spec.input = desc.input;
  spec.inputChannels = saturatingProduct({weight->shape[3], desc.groups});
  spec.window = desc.window;
  spec.epilogue = desc.epilogue;
  spec.rounding = desc.rounding;
  spec.outputChannels = weight->shape[0];
  spec.groups = desc.groups;
  return checkConstants(check, spec, source);
}

qrt_status qrt::checkConv2d(const Checker &check, LayerCall &call) {
  auto &[input, rowScales, bias, residual, output, spec, geometry] = call;
  QRT_TRY(
      check.tensor("input", input, spec.input.dtype,
                   {kAnyExtent, kAnyExtent, kAnyExtent, spec.inputChannels}));
  QRT_TRY(placeWindow(check, spec.window, *input, geometry));
  return check.results(
      spec.epilogue, residual, output,
      tensorType(QRT_NONE, {geometry.batch, geometry.y.output,
                            geometry.x.output, spec.outputChannels}));
}

qrt_status qrt::checkLayerDevice(const Checker &check,
                                 const PreparedLayer &layer) {
  if (layer.device == check.context.device)
    return QRT_OK;
  return check.reject("expected a layer on device %d, but got one on %d",
                      check.context.device, layer.device);
}

qrt_status qrt::checkLayer(const Checker &check, const qrt_layer *handle,
                           LayerSpec::Kind kind) {
  // Indexed by LayerSpec::Kind.
  static constexpr const char *kKindNames[] = {"linear", "conv2d", "packed"};
  const RuntimeId &runtime = check.context.runtime;
  const auto *layer = castHandle<const PreparedLayer>(handle, runtime);
  if (!layer || layer->spec.kind != kind)
    return check.reject("expected a layer from %s_%s_prepare", runtime.name,
                        kKindNames[int(kind)]);
  return checkLayerDevice(check, *layer);
}
