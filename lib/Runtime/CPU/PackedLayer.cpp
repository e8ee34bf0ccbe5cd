//===- PackedLayer.cpp - Checking and preparing a packed matrix -----------===//

#include "CPU/PackedLayer.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cpu;

/// Checks for [rows, columns] of u8 or i8.
static qrt_status checkBytes(const Checker &check, const char *name,
                             const qrt_tensor *tensor, int64_t rows,
                             int64_t columns) {
  qrt_dtype dtype = tensor && tensor->dtype == QRT_I8 ? QRT_I8 : QRT_U8;
  return check.tensor(name, tensor, tensorType(dtype, {rows, columns}));
}

/// Checks the codes and the group table, and adds up the sizes into `depth`.
static qrt_status checkGroups(const Checker &check, const PackedSource &source,
                              int64_t &depth) {
  QRT_TRY(checkBytes(check, "codes", source.codes, kAnyExtent, kAnyExtent));
  QRT_TRY(check.tensor("groups", source.groups,
                       tensorType(QRT_I32, {kAnyExtent, 2})));
  int64_t rowBytes = 0;
  depth = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group) {
    int32_t bits = source.bits(group), size = source.size(group);
    if (bits < 1 || bits > kMaxCodeBits)
      return check.reject("expected 1 to %d bits, but got %d in group %" PRId64,
                          kMaxCodeBits, bits, group);
    if (size < 0)
      return check.reject(
          "expected no negative size, but got %d in group %" PRId64, size,
          group);
    rowBytes += streamBytes(bits, size);
    depth += size;
    if (depth > INT32_MAX)
      return check.reject("expected the groups to add up to less than 2^31");
  }
  if (rowBytes != source.codes->shape[1])
    return check.reject("the groups add up to %" PRId64
                        " bytes a row, but the codes have %" PRId64,
                        rowBytes, source.codes->shape[1]);
  return QRT_OK;
}

/// The index of the first value with all bits of `exponent` set, else `count`.
template <typename Bits>
static int64_t findNonFinite(const void *data, int64_t count, Bits exponent) {
  for (int64_t index = 0; index < count; ++index) {
    Bits bits;
    std::memcpy(&bits, static_cast<const char *>(data) + index * sizeof(Bits),
                sizeof(Bits));
    if ((bits & exponent) == exponent)
      return index;
  }
  return count;
}

static qrt_status checkScales(const Checker &check, const qrt_tensor *scales,
                              int64_t rows, int64_t groups) {
  QRT_TRY(check.wellFormed("scales", scales));
  qrt_dtype dtype = scales->dtype;
  if (dtype != QRT_F32 && dtype != QRT_F16 && dtype != QRT_BF16)
    return check.reject("expected scales to hold f32, f16 or bf16, but got %s",
                        TypeText(*scales).text);
  QRT_TRY(check.tensor("scales", scales, tensorType(dtype, {rows, groups})));
  int64_t count = rows * groups;
  int64_t index =
      dtype == QRT_F32
          ? findNonFinite<uint32_t>(scales->data, count, 0x7f800000)
          : findNonFinite<uint16_t>(scales->data, count,
                                    dtype == QRT_F16 ? 0x7c00 : 0x7f80);
  if (index == count)
    return QRT_OK;
  return check.reject("expected finite scales, but that of row %" PRId64
                      " and group %" PRId64 " is not",
                      index / groups, index % groups);
}

static qrt_status copyPermutation(Context &context, const Checker &check,
                                  const qrt_tensor *given, PackedLayer &layer) {
  int64_t depth = layer.inputChannels;
  QRT_TRY(check.tensor("permutation", given, tensorType(QRT_I32, {depth})));
  const auto *columns = static_cast<const int32_t *>(given->data);
  QRT_TRY(context.workspace.reserve(context, depth));
  auto *isTaken = context.workspace.data<bool>();
  std::fill_n(isTaken, depth, false);
  for (int64_t position = 0; position < depth; ++position) {
    int32_t column = columns[position];
    bool isInside = column >= 0 && column < depth;
    if (!isInside || isTaken[column])
      return check.reject("expected a permutation of %" PRId64
                          " columns, but got %d%s at position %" PRId64,
                          depth, column, isInside ? " again" : "", position);
    isTaken[column] = true;
  }
  if (std::is_sorted(columns, columns + depth))
    return QRT_OK;
  QRT_TRY(layer.permutation.reserve(context, depth * sizeof(int32_t)));
  std::copy_n(columns, depth, layer.permutation.data<int32_t>());
  return QRT_OK;
}

qrt_status PackedLayer::cast(const Checker &check, const qrt_layer *handle,
                             const PackedLayer *&layer) {
  if (!handle || static_cast<const Layer *>(handle)->kind != Kind::Packed)
    return check.reject("expected a layer from qrt_cpu_packed_prepare");
  layer = static_cast<const PackedLayer *>(handle);
  return QRT_OK;
}

qrt_status
qrt_cpu_packed_prepare(qrt_context *handle, const qrt_packed_desc *desc,
                       const qrt_tensor *codes, const qrt_tensor *groups,
                       const qrt_tensor *scales, const qrt_tensor *zeroPoints,
                       const qrt_tensor *permutation, qrt_layer **result) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Context &context = unwrap(handle);
  Checker check(context, "packed_prepare");
  QRT_TRY(check.present("a place for the layer", result));
  *result = nullptr;
  QRT_TRY(check.descriptor(desc));
  PackedSource source = {codes, groups, scales, zeroPoints};
  LayerInfo info;
  QRT_TRY(checkGroups(check, source, info.inputChannels));
  int64_t rows = codes->shape[0];
  QRT_TRY(checkScales(check, scales, rows, source.groupCount()));
  if (zeroPoints)
    QRT_TRY(checkBytes(check, "zero points", zeroPoints, rows,
                       source.groupCount()));

  info.kind = LayerInfo::Kind::Packed;
  info.packing = Packing(context.kernels(), QRT_F32, QRT_F32);
  info.packing.groupColumns = rows;
  info.packing.runLength = info.inputChannels;
  std::unique_ptr<PackedLayer> layer(new PackedLayer(info));
  if (!layer)
    return context.fail(QRT_OUT_OF_MEMORY, "cannot allocate a layer");
  if (permutation)
    QRT_TRY(copyPermutation(context, check, permutation, *layer));
  QRT_TRY(repack(context, source, *layer));
  *result = layer.release();
  if (context.onLayerPrepared)
    context.onLayerPrepared(context.userData);
  return QRT_OK;
}
