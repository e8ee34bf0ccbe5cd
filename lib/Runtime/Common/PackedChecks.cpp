//===- PackedChecks.cpp - Arguments of packed matrices --------------------===//

#include "Common/PackedChecks.h"

#include <cinttypes>
#include <climits>

using namespace qrt;

/// Checks for [rows, columns] of u8 or i8.
static qrt_status checkBytes(const Checker &check, const char *name,
                             const qrt_tensor *tensor, int64_t rows,
                             int64_t columns) {
  qrt_dtype dtype = tensor && tensor->dtype == QRT_I8 ? QRT_I8 : QRT_U8;
  return check.tensor(name, tensor, dtype, {rows, columns});
}

/// Checks the codes and the group table, and adds up the sizes into `depth`.
static qrt_status checkGroups(const Checker &check, const PackedSource &source,
                              int64_t &depth) {
  QRT_TRY(checkBytes(check, "codes", source.codes, kAnyExtent, kAnyExtent));
  QRT_TRY(check.tensor("groups", source.groups, QRT_I32, {kAnyExtent, 2}));
  int64_t rowBytes = 0;
  depth = 0;
  for (int64_t group = 0; group < source.groupCount(); ++group) {
    int32_t bits = source.bits(group), size = source.size(group);
    if (bits < 1 || bits > CHAR_BIT)
      return check.reject("expected 1 to %d bits, but got %d in group %" PRId64,
                          CHAR_BIT, bits, group);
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

static qrt_status checkScales(const Checker &check, const PackedSource &source,
                              int64_t rows) {
  const qrt_tensor *scales = source.scales;
  int64_t groups = source.groupCount();
  QRT_TRY(check.floats("scales", scales));
  QRT_TRY(check.tensor("scales", scales, scales->dtype, {rows, groups}));
  // A matrix without groups may have any number of rows.
  for (int64_t row = 0; groups != 0 && row < rows; ++row)
    for (int64_t group = 0; group < groups; ++group)
      if (!std::isfinite(source.scale(row, group)))
        return check.reject("expected finite scales, but that of row %" PRId64
                            " and group %" PRId64 " is not",
                            row, group);
  return QRT_OK;
}

/// Null stands for the identity.
static qrt_status checkPermutation(const Checker &check,
                                   const qrt_tensor *given, int64_t depth) {
  if (!given)
    return QRT_OK;
  QRT_TRY(check.tensor("permutation", given, QRT_I32, {depth}));
  const auto *columns = static_cast<const int32_t *>(given->data);
  Buffer scratch;
  QRT_TRY(scratch.reserveZeros(check.context, depth));
  auto *isTaken = scratch.data<bool>();
  for (int64_t position = 0; position < depth; ++position) {
    int32_t column = columns[position];
    bool isInside = column >= 0 && column < depth;
    if (!isInside || isTaken[column])
      return check.reject("expected a permutation of %" PRId64
                          " columns, but got %d%s at position %" PRId64,
                          depth, column, isInside ? " again" : "", position);
    isTaken[column] = true;
  }
  return QRT_OK;
}

qrt_status qrt::checkPrepare(const Checker &check, const qrt_packed_desc *desc,
                             const PackedSource &source, LayerSpec &spec) {
  QRT_TRY(check.descriptor(desc));
  QRT_TRY(checkGroups(check, source, spec.inputChannels));
  spec.kind = LayerSpec::Kind::Packed;
  spec.outputChannels = source.codes->shape[0];
  QRT_TRY(checkScales(check, source, spec.outputChannels));
  if (source.zeroPoints)
    QRT_TRY(checkBytes(check, "zero points", source.zeroPoints,
                       spec.outputChannels, source.groupCount()));
  return checkPermutation(check, source.permutation, spec.inputChannels);
}

qrt_status qrt::readPackedDescriptor(const Checker &check,
                                     const qrt_linear_desc *desc,
                                     LayerSpec &spec) {
  QRT_TRY(readLinearDescriptor(check, desc, spec));
  if (spec.isInteger() && (spec.input.dtype != QRT_I8 ||
                           spec.input.zero_point != 0 || !spec.hasRowScales))
    return check.reject("expected the input encoding to be f32, or i8 with row "
                        "scales and the zero point 0");
  return QRT_OK;
}

qrt_status qrt::checkPackedLinear(const Checker &check,
                                  const qrt_linear_desc *desc,
                                  LayerCall &call) {
  QRT_TRY(readPackedDescriptor(check, desc, call.spec));
  QRT_TRY(checkLinear(check, call));
  if (!call.bias)
    return QRT_OK;
  return check.tensor("bias", call.bias, QRT_F32, {call.spec.outputChannels});
}
