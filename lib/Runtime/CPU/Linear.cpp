//===- Linear.cpp - Linear layers -----------------------------------------===//

#include "CPU/Linear.h"

using namespace qrt;
using namespace qrt::cpu;

static qrt_status readDescriptor(const Checker &check,
                                 const qrt_linear_desc *given,
                                 LayerInfo &info) {
  qrt_linear_desc desc;
  QRT_TRY(check.read(given, desc));
  info.kind = LayerInfo::Kind::Linear;
  info.input = desc.input;
  info.hasRowScales = desc.has_row_scales != 0;
  info.epilogue = desc.epilogue;
  info.rounding = desc.rounding;
  if (info.hasRowScales) {
    info.input.scale = 1;
    QRT_TRY(check.integerEncoding("input", info.input));
  } else {
    QRT_TRY(check.encoding("input", info.input));
  }
  return check.epilogue(info.epilogue);
}

qrt_status qrt::cpu::describePackedCall(const Checker &check,
                                        const PackedLayer &layer,
                                        const qrt_linear_desc *desc,
                                        LayerInfo &info) {
  info = layer;
  QRT_TRY(readDescriptor(check, desc, info));
  info.packing.isInteger = info.input.dtype != QRT_F32;
  if (info.packing.isInteger &&
      (info.input.dtype != QRT_I8 || info.input.zero_point != 0 ||
       !info.hasRowScales))
    return check.reject("expected the input encoding to be f32, or i8 with row "
                        "scales and the zero point 0");
  return QRT_OK;
}

qrt_status
qrt::cpu::checkLinearCall(const Checker &check, const LayerInfo &info,
                          const qrt_tensor *input, const qrt_tensor *rowScales,
                          const qrt_tensor *residual, const qrt_tensor *output,
                          Geometry &geometry) {
  QRT_TRY(check.tensor("input", input, info.input.dtype, 1));

  qrt_tensor type = withElementType(*input, input->dtype);
  int64_t &width = type.shape[type.rank - 1];
  width = info.inputChannels;
  QRT_TRY(check.tensor("input", input, type));
  width = info.packing.columns();
  QRT_TRY(check.results(info.epilogue, residual, output, type));
  type.dtype = QRT_F32;
  --type.rank;
  QRT_TRY(info.hasRowScales ? check.tensor("row scales", rowScales, type)
                            : check.absent("row scales", rowScales));

  geometry.batch = countElements(*input, 1);
  geometry.channels = info.inputChannels;
  return QRT_OK;
}

qrt_status qrt_cpu_linear_prepare(qrt_context *handle,
                                  const qrt_linear_desc *given,
                                  const qrt_tensor *weight,
                                  const qrt_tensor *weightScales,
                                  const qrt_tensor *bias, qrt_layer **layer) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Context &context = unwrap(handle);
  Checker check(context, "linear");
  QRT_TRY(check.present("a place for the layer", layer));
  *layer = nullptr;
  LayerInfo info;
  QRT_TRY(readDescriptor(check, given, info));
  QRT_TRY(check.tensor(
      "weight", weight,
      tensorType(weightTypeFor(info.input, weight), {kAnyExtent, kAnyExtent})));

  info.inputChannels = weight->shape[1];
  info.packing = Packing(context.kernels(), info.input.dtype, weight->dtype);
  info.packing.groupColumns = weight->shape[0];
  info.packing.runLength = info.inputChannels;
  return createLayer(context, check, info, *weight, weightScales, bias, layer);
}

qrt_status qrt_cpu_linear(qrt_context *handle, const qrt_layer *prepared,
                          const qrt_tensor *input, const qrt_tensor *rowScales,
                          const qrt_tensor *residual,
                          const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Checker check(*handle, "linear");
  const auto *layer = static_cast<const Layer *>(prepared);
  if (!layer || layer->kind != LayerInfo::Kind::Linear)
    return check.reject("expected a layer from qrt_cpu_linear_prepare");
  Geometry geometry;
  QRT_TRY(checkLinearCall(check, *layer, input, rowScales, residual, output,
                          geometry));
  return layer->run(unwrap(handle), geometry, *input, rowScales, residual,
                    *output);
}

qrt_status
qrt_cpu_packed_linear(qrt_context *handle, const qrt_layer *prepared,
                      const qrt_linear_desc *desc, const qrt_tensor *input,
                      const qrt_tensor *rowScales, const qrt_tensor *bias,
                      const qrt_tensor *residual, const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Checker check(*handle, "packed_linear");
  const PackedLayer *layer = nullptr;
  QRT_TRY(PackedLayer::cast(check, prepared, layer));
  LayerInfo info;
  QRT_TRY(describePackedCall(check, *layer, desc, info));
  Geometry geometry;
  QRT_TRY(checkLinearCall(check, info, input, rowScales, residual, output,
                          geometry));
  Gemm gemm = info.makeGemm(geometry, *input, rowScales, residual, *output);
  if (bias) {
    QRT_TRY(check.tensor("bias", bias,
                         tensorType(QRT_F32, {info.packing.columns()})));
    gemm.weights.bias = static_cast<const float *>(bias->data);
  }
  return runPackedGemm(unwrap(handle), *layer, gemm);
}
