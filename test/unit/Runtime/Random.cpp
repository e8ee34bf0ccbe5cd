//===- Random.cpp - Seeded test cases -------------------------------------===//

#include "Random.h"

namespace qrt::test {

qrt_encoding Random::integerEncoding() {
  qrt_encoding encoding = oneIn(2) ? kSigned : kUnsigned;
  if (oneIn(2))
    encoding = oneIn(2) ? kSigned16 : kUnsigned16;
  encoding.scale = real(2.5f, 12.5f) / float(encoding.max - encoding.min);
  encoding.zero_point = oneIn(4) ? 0 : between(encoding.min, encoding.max);
  if (oneIn(4)) {
    encoding.min += between(0, 100);
    encoding.max -= between(0, 100);
  }
  return encoding;
}

qrt_epilogue Random::epilogue() {
  if (oneIn(6))
    return kPlainFloat;
  return {oneIn(2) ? kAbsent : anyEncoding(),
          oneIn(2) ? -INFINITY : real(-3, 0.5f),
          oneIn(2) ? INFINITY : real(0.5f, 3), anyEncoding()};
}

qrt_window Random::window() {
  qrt_window window = kOnePixel;
  bool isPadded = !oneIn(3);
  for (int axis : {0, 1}) {
    window.kernel[axis] = between(1, 4);
    window.stride[axis] = oneIn(2) ? 1 : between(1, 3);
    window.dilation[axis] = oneIn(3) ? between(2, 3) : 1;
    window.pad_before[axis] = isPadded ? between(0, 3) : 0;
    window.pad_after[axis] = isPadded ? between(0, 3) : 0;
  }
  return window;
}

Tensor Random::tensor(qrt_dtype dtype, const Shape &shape) {
  if (dtype == QRT_NONE)
    return {};
  Tensor tensor(dtype, shape);
  qrt_encoding range = plainEncoding(dtype);
  for (int64_t index = 0, size = tensor.size(); index < size; ++index) {
    if (dtype == QRT_F32)
      tensor.set(index, real(-1, 1));
    else if (dtype == QRT_I32)
      tensor.set(index, between(-50000, 50000));
    else
      tensor.set(index, between(range.min, range.max));
  }
  return tensor;
}

Tensor Random::integerWeights(const Shape &shape) {
  if (!oneIn(3))
    return tensor(QRT_I8, shape);
  Tensor weights(QRT_I16, shape);
  for (int64_t index = 0, size = weights.size(); index < size; ++index)
    weights.set(index, between(-255, 255));
  return weights;
}

Tensor Random::scales(const Shape &shape, float typical) {
  Tensor tensor(QRT_F32, shape);
  for (int64_t index = 0; index < tensor.size(); ++index)
    tensor.set(index, real(typical / 2, typical * 2));
  return tensor;
}

} // namespace qrt::test
