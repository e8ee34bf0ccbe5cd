//===- Checker.cpp - Validation of a call's arguments ---------------------===//

#include "Common/Checker.h"
#include "Common/Sizes.h"
#include "qrt/cpu.h"

#include <cinttypes>
#include <cmath>
#include <cstdarg>
#include <cstdio>

using namespace qrt;

NumberedName::NumberedName(const char *noun, int64_t index) {
  std::snprintf(text, sizeof(text), "%s %" PRId64, noun, index);
}

qrt_status Checker::reject(const char *format, ...) const {
  char rule[sizeof(context.error)];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(rule, sizeof(rule), format, arguments);
  va_end(arguments);
  return context.refuse(QRT_INVALID_ARGUMENT, "%s", rule);
}

qrt_status Checker::present(const char *name, const void *pointer) const {
  return pointer ? QRT_OK : reject("expected %s, but got null", name);
}

qrt_status Checker::absent(const char *name, const void *pointer) const {
  return pointer ? reject("expected no %s, but got one", name) : QRT_OK;
}

qrt_status Checker::descriptorSize(const void *desc, size_t size,
                                   size_t known) const {
  if (size < known)
    return reject("expected a descriptor size of at least %zu, but got %zu",
                  known, size);
  const char *bytes = static_cast<const char *>(desc);
  if (std::any_of(bytes + known, bytes + size, [](char c) { return c != 0; }))
    return context.refuse(
        QRT_UNSUPPORTED, "the descriptor sets fields that ABI version %d lacks",
        QRT_ABI_VERSION);
  return QRT_OK;
}

qrt_status Checker::rounding(int32_t flags,
                             const qrt_epilogue *epilogue) const {
  int32_t known = QRT_ROUND_DIVIDE | QRT_ROUND_TIES_AWAY;
  if (context.runtime == kCpuRuntime && epilogue &&
      epilogue->output.dtype == QRT_F32 && std::isfinite(epilogue->clamp_min))
    known |= QRT_CPU_NAN_TO_MIN;
  if (flags & ~known)
    return reject("expected a set of QRT_ROUND flags, but got %d", flags);
  return QRT_OK;
}

qrt_status Checker::wellFormed(const char *name,
                               const qrt_tensor *tensor) const {
  QRT_TRY(present(name, tensor));
  if (tensor->rank < 0 || tensor->rank > QRT_MAX_RANK)
    return reject("expected %s to have a rank in [0, %d], but got %d", name,
                  QRT_MAX_RANK, tensor->rank);
  int64_t alignment = elementBytes(tensor->dtype);
  if (alignment == 0)
    return reject("expected %s to have an element type, but got code %d", name,
                  tensor->dtype);

  // Empty axes count as 1, so that no partial product can overflow either.
  int64_t bytes = alignment;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    int64_t extent = tensor->shape[axis];
    if (extent < 0)
      return reject("expected %s to have no negative extent, but got %" PRId64,
                    name, extent);
    bytes = saturatingProduct({bytes, std::max<int64_t>(extent, 1)});
  }
  if (bytes == kTooLarge)
    return reject("%s is too large: %s", name, TypeText(*tensor).text);
  if (countElements(*tensor) == 0)
    return QRT_OK;
  if (!tensor->data)
    return reject("expected %s to have data, but got null", name);
  if (reinterpret_cast<uintptr_t>(tensor->data) % alignment != 0)
    return reject("expected %s to be aligned to %" PRId64 " bytes", name,
                  alignment);
  return QRT_OK;
}

qrt_status Checker::tensor(const char *name, const qrt_tensor *tensor,
                           const qrt_tensor &expected) const {
  QRT_TRY(wellFormed(name, tensor));
  bool matches =
      tensor->dtype == expected.dtype && tensor->rank == expected.rank;
  for (int axis = 0; matches && axis < expected.rank; ++axis)
    matches =
        expected.shape[axis] < 0 || expected.shape[axis] == tensor->shape[axis];
  if (matches)
    return QRT_OK;
  return reject("expected %s to be %s, but got %s", name,
                TypeText(expected).text, TypeText(*tensor).text);
}

qrt_status Checker::holds(const char *name, const qrt_tensor *tensor,
                          qrt_dtype dtype, int minRank) const {
  QRT_TRY(wellFormed(name, tensor));
  if (tensor->rank < minRank)
    return reject("expected %s to have a rank of at least %d, but got %d", name,
                  minRank, tensor->rank);
  if (tensor->dtype != dtype)
    return reject("expected %s to hold %s, but got %s", name, typeName(dtype),
                  TypeText(*tensor).text);
  return QRT_OK;
}

qrt_status Checker::floats(const char *name, const qrt_tensor *tensor) const {
  QRT_TRY(wellFormed(name, tensor));
  if (tensor->dtype == QRT_F32 || isHalfType(tensor->dtype))
    return QRT_OK;
  return reject("expected %s to hold f32, f16 or bf16, but got %s", name,
                TypeText(*tensor).text);
}

qrt_status Checker::encoding(const char *name,
                             const qrt_encoding &encoding) const {
  if (encoding.dtype == QRT_F32 ||
      (acceptsHalves && isHalfType(encoding.dtype)))
    return QRT_OK;
  if (!isQuantizedType(encoding.dtype))
    return reject("expected the %s encoding to be f32, %si8, ui8, i16 or ui16, "
                  "but got %s",
                  name, acceptsHalves ? "f16, bf16, " : "",
                  typeName(encoding.dtype));
  return integerEncoding(name, encoding);
}

qrt_status Checker::integerEncoding(const char *name,
                                    const qrt_encoding &encoding) const {
  if (!isQuantizedType(encoding.dtype))
    return reject(
        "expected the %s encoding to be i8, ui8, i16 or ui16, but got %s", name,
        typeName(encoding.dtype));
  float scale = encoding.scale;
  if (!(scale > 0) || !std::isnormal(scale) || !std::isnormal(1 / scale))
    return reject("expected the %s scale and its reciprocal to be positive and "
                  "normal, but got %g",
                  name, scale);
  auto [lowest, highest] = valuesOf(encoding.dtype);
  if (encoding.zero_point < lowest || encoding.zero_point > highest)
    return reject("expected the %s zero point in [%d, %d], but got %d", name,
                  lowest, highest, encoding.zero_point);
  if (encoding.min < lowest || encoding.min > encoding.max ||
      encoding.max > highest)
    return reject("expected the %s range within [%d, %d], but got [%d, %d]",
                  name, lowest, highest, encoding.min, encoding.max);
  return QRT_OK;
}

qrt_status Checker::epilogue(const qrt_epilogue &epilogue) const {
  if (epilogue.residual.dtype != QRT_NONE)
    QRT_TRY(encoding("residual", epilogue.residual));
  if (!(epilogue.clamp_min <= epilogue.clamp_max))
    return reject("expected ordered clamp bounds, but got [%g, %g]",
                  epilogue.clamp_min, epilogue.clamp_max);
  return encoding("output", epilogue.output);
}

qrt_status Checker::results(const qrt_epilogue &epilogue,
                            const qrt_tensor *residual,
                            const qrt_tensor *output,
                            const qrt_tensor &shape) const {
  QRT_TRY(
      tensor("output", output, withElementType(shape, epilogue.output.dtype)));
  if (epilogue.residual.dtype == QRT_NONE)
    return absent("residual", residual);
  return tensor("residual", residual,
                withElementType(shape, epilogue.residual.dtype));
}
