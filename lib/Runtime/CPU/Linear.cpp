//===- Linear.cpp - Linear layers -----------------------------------------===//

#include "CPU/Layer.h"

using namespace qrt;
using namespace qrt::cpu;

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
  qrt_linear_desc desc;
  QRT_TRY(check.read(given, desc));

  LayerInfo info;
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
  QRT_TRY(check.epilogue(info.epilogue));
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
  QRT_TRY(check.tensor("input", input, layer->input.dtype, 1));

  qrt_tensor type = withElementType(*input, input->dtype);
  int64_t &width = type.shape[type.rank - 1];
  width = layer->inputChannels;
  QRT_TRY(check.tensor("input", input, type));
  width = layer->packing.columns();
  QRT_TRY(check.results(layer->epilogue, residual, output, type));
  type.dtype = QRT_F32;
  --type.rank;
  QRT_TRY(layer->hasRowScales ? check.tensor("row scales", rowScales, type)
                              : check.absent("row scales", rowScales));

  Geometry geometry;
  geometry.batch = countElements(*input, 1);
  geometry.channels = layer->inputChannels;
  return layer->run(unwrap(handle), geometry, *input, rowScales, residual,
                    *output);
}
