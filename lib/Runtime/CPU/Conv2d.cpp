//===- Conv2d.cpp - Convolutions ------------------------------------------===//

#include "CPU/Layer.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cpu;

static Packing choosePacking(const Kernels &kernels,
                             const qrt_conv2d_desc &desc,
                             const qrt_tensor &weight) {
  int64_t columns = weight.shape[0], height = weight.shape[1],
          width = weight.shape[2], channels = weight.shape[3];
  Packing packing(kernels, desc.input.dtype, weight.dtype);
  packing.isDepthwise =
      desc.groups > 1 && channels == 1 && columns == desc.groups;
  packing.groups = packing.isDepthwise ? 1 : desc.groups;
  packing.groupColumns = columns / packing.groups;
  packing.groupChannels = channels;
  // If a row of the window is contiguous it is one run, so that few channels
  // still fill whole words.
  bool rowIsContiguous = desc.groups == 1 && desc.window.dilation[1] == 1;
  packing.runs = rowIsContiguous ? height : height * width;
  packing.runLength = rowIsContiguous ? width * channels : channels;
  return packing;
}

qrt_status qrt_cpu_conv2d_prepare(qrt_context *handle,
                                  const qrt_conv2d_desc *given,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weightScales,
                                  const qrt_tensor *bias, qrt_layer **layer) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Context &context = unwrap(handle);
  Checker check(context, "conv2d");
  QRT_TRY(check.present("a place for the layer", layer));
  *layer = nullptr;
  qrt_conv2d_desc desc;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(check.encoding("input", desc.input));
  QRT_TRY(check.epilogue(desc.epilogue));
  QRT_TRY(checkWindow(check, desc.window, 1));
  const int32_t *kernel = desc.window.kernel;
  QRT_TRY(
      check.tensor("weight", weight,
                   tensorType(weightTypeFor(desc.input, weight),
                              {kAnyExtent, kernel[0], kernel[1], kAnyExtent})));
  if (desc.groups < 1 || weight->shape[0] % desc.groups != 0)
    return check.reject(
        "expected a positive group count that divides the %" PRId64
        " output channels, but got %d",
        weight->shape[0], desc.groups);

  LayerInfo info;
  info.kind = LayerInfo::Kind::Conv2d;
  info.input = desc.input;
  info.inputChannels = saturatingProduct({weight->shape[3], desc.groups});
  info.window = desc.window;
  info.epilogue = desc.epilogue;
  info.rounding = desc.rounding;
  info.packing = choosePacking(context.kernels(), desc, *weight);
  return createLayer(context, check, info, *weight, weightScales, bias, layer);
}

qrt_status qrt_cpu_conv2d(qrt_context *handle, const qrt_layer *prepared,
                          const qrt_tensor *input, const qrt_tensor *residual,
                          const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Checker check(*handle, "conv2d");
  const auto *layer = static_cast<const Layer *>(prepared);
  if (!layer || layer->kind != LayerInfo::Kind::Conv2d)
    return check.reject("expected a layer from qrt_cpu_conv2d_prepare");
  QRT_TRY(check.tensor(
      "input", input,
      tensorType(layer->input.dtype,
                 {kAnyExtent, kAnyExtent, kAnyExtent, layer->inputChannels})));
  Geometry geometry;
  QRT_TRY(placeWindow(check, layer->window, *input, geometry));
  QRT_TRY(check.results(
      layer->epilogue, residual, output,
      tensorType(QRT_NONE, {geometry.batch, geometry.y.output,
                            geometry.x.output, layer->packing.columns()})));
  return layer->run(unwrap(handle), geometry, *input, nullptr, residual,
                    *output);
}
