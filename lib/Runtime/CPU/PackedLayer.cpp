//===- PackedLayer.cpp - Checking and preparing a packed matrix -----------===//

#include "CPU/PackedLayer.h"

using namespace qrt;
using namespace qrt::cpu;

static qrt_status copyPermutation(Context &context, const Checker &check,
                                  const qrt_tensor *given, PackedLayer &layer) {
  int64_t depth = layer.inputChannels;
  QRT_TRY(checkPermutation(context, check, given, depth, context.workspace));
  const auto *columns = static_cast<const int32_t *>(given->data);
  if (std::is_sorted(columns, columns + depth))
    return QRT_OK;
  QRT_TRY(layer.permutation.reserve(context, depth * sizeof(int32_t)));
  std::copy_n(columns, depth, layer.permutation.data<int32_t>());
  return QRT_OK;
}

qrt_status PackedLayer::cast(const Checker &check, const qrt_layer *handle,
                             const PackedLayer *&layer) {
  const auto *own = castHandle<const Layer>(handle);
  if (!own || own->kind != Kind::Packed)
    return check.reject("expected a layer from qrt_cpu_packed_prepare");
  layer = static_cast<const PackedLayer *>(handle);
  return QRT_OK;
}

qrt_status
qrt_cpu_packed_prepare(qrt_context *handle, const qrt_packed_desc *desc,
                       const qrt_tensor *codes, const qrt_tensor *groups,
                       const qrt_tensor *scales, const qrt_tensor *zeroPoints,
                       const qrt_tensor *permutation, qrt_layer **result) {
  QRT_TRY(checkContext(handle, kCpuMaker));
  Context &context = unwrap(handle);
  Checker check(context, "packed_prepare");
  QRT_TRY(check.present("a place for the layer", result));
  *result = nullptr;
  PackedSource source = {codes, groups, scales, zeroPoints};
  LayerInfo info;
  QRT_TRY(checkPackedPrepare(check, desc, source, info));
  info.packing = Packing(context.kernels(), QRT_F32, QRT_F32);
  info.packing.groupColumns = info.outputChannels;
  info.packing.runLength = info.inputChannels;
  std::unique_ptr<PackedLayer> layer(new PackedLayer(info));
  if (!layer)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate a layer");
  if (permutation)
    QRT_TRY(copyPermutation(context, check, permutation, *layer));
  QRT_TRY(repack(context, source, *layer));
  *result = layer.release();
  return context.announceLayer();
}
