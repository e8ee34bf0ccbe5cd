//===- Tensor.h - Types and shapes of tensors -------------------*- C++ -*-===//

#ifndef QRT_COMMON_TENSOR_H
#define QRT_COMMON_TENSOR_H

#include "qrt/qrt.h"

#include <initializer_list>

namespace qrt {

/// 0 for QRT_NONE and unknown types.
int64_t elementBytes(qrt_dtype dtype);
const char *typeName(qrt_dtype dtype);
inline bool isByteType(qrt_dtype dtype) {
  return dtype == QRT_I8 || dtype == QRT_U8;
}
inline bool isShortType(qrt_dtype dtype) {
  return dtype == QRT_I16 || dtype == QRT_U16;
}
inline bool isHalfType(qrt_dtype dtype) {
  return dtype == QRT_F16 || dtype == QRT_BF16;
}
/// Whether an encoding of this type has a scale and a zero point.
inline bool isQuantizedType(qrt_dtype dtype) {
  return isByteType(dtype) || isShortType(dtype);
}

struct ValueRange {
  int32_t lowest;
  int32_t highest;
};
/// The values of a quantized type.
inline ValueRange valuesOf(qrt_dtype dtype) {
  int32_t count = isByteType(dtype) ? 1 << 8 : 1 << 16;
  int32_t lowest = dtype == QRT_I8 || dtype == QRT_I16 ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

/// The product of all extents but the last `skipped`.
int64_t countElements(const qrt_tensor &tensor, int skipped = 0);
inline int64_t countBytes(const qrt_tensor &tensor) {
  return countElements(tensor) * elementBytes(tensor.dtype);
}

/// A tensor without data, to compare others with.
qrt_tensor tensorType(qrt_dtype dtype, std::initializer_list<int64_t> shape);
/// The shape of `tensor` with another element type.
qrt_tensor withElementType(const qrt_tensor &tensor, qrt_dtype dtype);
/// The type that has one `dtype` for each row of `tensor`.
inline qrt_tensor perRow(const qrt_tensor &tensor, qrt_dtype dtype) {
  qrt_tensor type = withElementType(tensor, dtype);
  --type.rank;
  return type;
}

/// A tensor's type as MLIR spells it, such as "1x?x8xf32".
struct TypeText {
  explicit TypeText(const qrt_tensor &tensor);
  char text[QRT_MAX_RANK * 21 + 16];
};

} // namespace qrt

#endif // QRT_COMMON_TENSOR_H
