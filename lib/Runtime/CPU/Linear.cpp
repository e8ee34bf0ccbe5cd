//===- Linear.cpp - Linear layers -----------------------------------------===//

#include "CPU/PackedLayer.h"

using namespace qrt;
using namespace qrt::cpu;

qrt_status qrt_cpu_linear_prepare(qrt_context *handle,
                                  const qrt_linear_desc *given,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weightScales,
                                  const qrt_tensor *bias, qrt_layer **layer) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Context &context = unwrap(handle);
  Checker check(context, "linear");
  QRT_TRY(check.present("a place for the layer", layer));
  *layer = nullptr;
  LayerInfo info;
  QRT_TRY(checkLinearPrepare(check, given, weight, weightScales, bias, info));
  info.packing = Packing(context.kernels(), info.input.dtype, weight->dtype);
  info.packing.groupColumns = weight->shape[0];
  info.packing.runLength = info.inputChannels;
  return createLayer(context, info, *weight, weightScales, bias, layer);
}

qrt_status qrt_cpu_linear(qrt_context *handle, const qrt_layer *prepared,
                          const qrt_tensor *input, const qrt_tensor *rowScales,
                          const qrt_tensor *residual,
                          const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Checker check(*handle, "linear");
  const auto *layer = castHandle<const Layer>(prepared);
  if (!layer || layer->kind != LayerInfo::Kind::Linear)
    return check.reject("expected a layer from qrt_cpu_linear_prepare");
  Geometry geometry;
  QRT_TRY(
      checkLinear(check, *layer, input, rowScales, residual, output, geometry));
  return layer->run(unwrap(handle), geometry, *input, rowScales, residual,
                    *output);
}

qrt_status
qrt_cpu_packed_linear(qrt_context *handle, const qrt_layer *prepared,
                      const qrt_linear_desc *desc, const qrt_tensor *input,
                      const qrt_tensor *rowScales, const qrt_tensor *bias,
                      const qrt_tensor *residual, const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Checker check(*handle, "packed_linear");
  const PackedLayer *layer = nullptr;
  QRT_TRY(PackedLayer::cast(check, prepared, layer));
  LayerInfo info = *layer;
  Geometry geometry;
  QRT_TRY(checkPackedLinear(check, desc, input, rowScales, bias, residual,
                            output, info, geometry));
  info.packing.isInteger = info.isInteger();
  Gemm gemm = info.makeGemm(geometry, *input, rowScales, residual, *output);
  if (bias)
    gemm.weights.bias = static_cast<const float *>(bias->data);
  return runPackedGemm(unwrap(handle), *layer, gemm);
}
