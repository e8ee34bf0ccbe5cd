//===- DlPack.cpp - Between DLPack's tensors and ours ---------------------===//

#include "Deploy/DlPack.h"
#include "Common/Checker.h"

#include <algorithm>
#include <cinttypes>

namespace qrt::deploy {

// Values of DLDeviceType and DLDataTypeCode.
enum { kCpu = 1 };
enum : uint8_t { kInt = 0, kUInt = 1, kFloat = 2, kBfloat = 4, kBool = 6 };

static constexpr std::pair<qrt_dtype, uint8_t> kTypeCodes[] = {
    {QRT_F32, kFloat},   {QRT_F64, kFloat}, {QRT_F16, kFloat},
    {QRT_BF16, kBfloat}, {QRT_I8, kInt},    {QRT_I16, kInt},
    {QRT_I32, kInt},     {QRT_I64, kInt},   {QRT_U8, kUInt},
    {QRT_U16, kUInt},    {QRT_U32, kUInt},  {QRT_U64, kUInt},
    {QRT_BOOL, kBool}};

qrt_dltensor toDlPack(qrt_tensor &tensor) {
  qrt_dltensor result = {};
  result.data = tensor.data;
  result.device = {kCpu, 0};
  result.ndim = tensor.rank;
  result.shape = tensor.shape;
  for (auto [dtype, code] : kTypeCodes)
    if (dtype == tensor.dtype)
      result.dtype = {code, uint8_t(8 * elementBytes(dtype)), 1};
  return result;
}

/// `given` has a shape of a possible rank.
static qrt_tensor convert(const qrt_dltensor &given) {
  qrt_tensor tensor = {nullptr, QRT_NONE, given.ndim, {}};
  if (given.data)
    tensor.data = static_cast<char *>(given.data) + given.byte_offset;
  std::copy_n(given.shape, given.ndim, tensor.shape);
  for (auto [dtype, code] : kTypeCodes)
    if (code == given.dtype.code &&
        8 * elementBytes(dtype) == given.dtype.bits && given.dtype.lanes == 1)
      tensor.dtype = dtype;
  return tensor;
}

/// A stride that is never stepped along may be anything.
static qrt_status checkStrides(const Checker &check, const char *name,
                               const qrt_tensor &tensor,
                               const int64_t *strides) {
  if (!strides || countElements(tensor) == 0)
    return QRT_OK;
  int64_t dense = 1;
  for (int axis = tensor.rank - 1; axis >= 0; dense *= tensor.shape[axis--])
    if (tensor.shape[axis] != 1 && strides[axis] != dense)
      return check.reject("expected %s to be contiguous, but axis %d has the "
                          "stride %" PRId64 " instead of %" PRId64,
                          name, axis, strides[axis], dense);
  return QRT_OK;
}

qrt_status fromDlPack(const Checker &check, const char *name,
                      const qrt_dltensor &given, const qrt_dltensor &expected,
                      qrt_tensor &tensor) {
  qrt_tensor type = convert(expected);
  if (given.ndim < 0 || given.ndim > QRT_MAX_RANK)
    return check.reject("expected %s to be %s, but got rank %d", name,
                        TypeText(type).text, given.ndim);
  if (given.ndim > 0 && !given.shape)
    return check.reject("expected %s to have a shape, but got null", name);
  tensor = convert(given);
  if (tensor.dtype == QRT_NONE)
    return check.reject(
        "expected %s to be %s, but got type code %d with %d bits and %d lanes",
        name, TypeText(type).text, given.dtype.code, given.dtype.bits,
        given.dtype.lanes);
  QRT_TRY(check.tensor(name, &tensor, type));
  return checkStrides(check, name, tensor, given.strides);
}

} // namespace qrt::deploy
