//===- Conv2d.cpp - Convolutions ------------------------------------------===//

#include "CPU/Layer.h"

using namespace qrt;
using namespace qrt::cpu;

static Packing choosePacking(const Kernels &kernels, const LayerSpec &spec,
                             const qrt_tensor &weight) {
  int64_t columns = weight.shape[0], height = weight.shape[1],
          width = weight.shape[2], channels = weight.shape[3];
  Packing packing(kernels, spec.input.dtype, weight.dtype);
  packing.isDepthwise =
      spec.groups > 1 && channels == 1 && columns == spec.groups;
  packing.groups = packing.isDepthwise ? 1 : spec.groups;
  packing.groupColumns = columns / packing.groups;
  packing.groupChannels = channels;
  // If a row of the window is contiguous it is one run, so that few channels
  // still fill whole words.
  bool rowIsContiguous = spec.groups == 1 && spec.window.dilation[1] == 1;
  packing.runs = rowIsContiguous ? height : height * width;
  packing.runLength = rowIsContiguous ? width * channels : channels;
  return packing;
}

qrt_status qrt_cpu_conv2d_prepare(qrt_context *handle,
                                  const qrt_conv2d_desc *given,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weightScales,
                                  const qrt_tensor *bias, qrt_layer **layer) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Context &context = unwrap(handle);
  Checker check(context, "conv2d");
  QRT_TRY(check.present("a place for the layer", layer));
  *layer = nullptr;
  LayerInfo info;
  QRT_TRY(checkConv2dPrepare(check, given, weight, weightScales, bias, info));
  info.packing = choosePacking(context.kernels(), info, *weight);
  return createLayer(context, info, *weight, weightScales, bias, layer);
}

qrt_status qrt_cpu_conv2d(qrt_context *handle, const qrt_layer *prepared,
                          const qrt_tensor *input, const qrt_tensor *residual,
                          const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Checker check(*handle, "conv2d");
  const auto *layer = castHandle<const Layer>(prepared);
  if (!layer || layer->kind != LayerInfo::Kind::Conv2d)
    return check.reject("expected a layer from qrt_cpu_conv2d_prepare");
  Geometry geometry;
  QRT_TRY(checkConv2d(check, *layer, input, residual, output, geometry));
  return layer->run(unwrap(handle), geometry, *input, nullptr, residual,
                    *output);
}
