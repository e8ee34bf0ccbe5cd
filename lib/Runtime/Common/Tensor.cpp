//===- Tensor.cpp - Types and shapes of tensors ---------------------------===//

#include "Common/Tensor.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <iterator>

using namespace qrt;

namespace {
struct TypeInfo {
  const char *name;
  int64_t bytes;
};
} // namespace

static TypeInfo describe(qrt_dtype dtype) {
  // Indexed by qrt_dtype.
  static constexpr TypeInfo kTypes[] = {
      {"none", 0}, {"f32", 4},  {"f64", 8},  {"f16", 2}, {"bf16", 2},
      {"i8", 1},   {"ui8", 1},  {"i16", 2},  {"i32", 4}, {"i64", 8},
      {"i1", 1},   {"ui16", 2}, {"ui32", 4}, {"ui64", 8}};
  if (dtype < 0 || dtype >= qrt_dtype(std::size(kTypes)))
    return {"unknown", 0};
  return kTypes[dtype];
}

int64_t qrt::elementBytes(qrt_dtype dtype) { return describe(dtype).bytes; }

const char *qrt::typeName(qrt_dtype dtype) { return describe(dtype).name; }

int64_t qrt::countElements(const qrt_tensor &tensor, int skipped) {
  int64_t count = 1;
  for (int axis = 0; axis < tensor.rank - skipped; ++axis)
    count *= tensor.shape[axis];
  return count;
}

qrt_tensor qrt::tensorType(qrt_dtype dtype,
                           std::initializer_list<int64_t> shape) {
  qrt_tensor type = {nullptr, dtype, int32_t(shape.size()), {}};
  std::copy(shape.begin(), shape.end(), type.shape);
  return type;
}

qrt_tensor qrt::withElementType(const qrt_tensor &tensor, qrt_dtype dtype) {
  qrt_tensor type = {nullptr, dtype, tensor.rank, {}};
  std::copy_n(tensor.shape, tensor.rank, type.shape);
  return type;
}

TypeText::TypeText(const qrt_tensor &tensor) {
  char *next = text, *end = std::end(text);
  for (int axis = 0; axis < tensor.rank; ++axis)
    next += tensor.shape[axis] < 0
                ? std::snprintf(next, end - next, "?x")
                : std::snprintf(next, end - next, "%" PRId64 "x",
                                tensor.shape[axis]);
  std::snprintf(next, end - next, "%s", typeName(tensor.dtype));
}
