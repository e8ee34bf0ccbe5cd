//===- Random.h - Seeded test cases -----------------------------*- C++ -*-===//

#ifndef QRT_TEST_RANDOM_H
#define QRT_TEST_RANDOM_H

#include "Reference.h"

#include <random>

namespace qrt::test {

/// What a float product of these tests may be off by, after `epilogue`.
inline double floatTolerance(const qrt_epilogue &epilogue) {
  return epilogue.output.dtype == QRT_F32
             ? 1e-3
             : std::ceil(1e-3 / epilogue.output.scale);
}

class Random {
public:
  explicit Random(int seed) : engine(seed) {}

  int between(int low, int high) {
    return int(low + engine() % (int64_t(high) - low + 1));
  }
  bool oneIn(int count) { return between(1, count) == 1; }
  float real(float low, float high) {
    return low + (high - low) * float(engine() >> 8) * 0x1p-24f;
  }
  /// Up to `high`, and often 0 or 1.
  int extent(int high) {
    return oneIn(25) ? 0 : oneIn(8) ? 1 : between(1, high);
  }

  qrt_encoding integerEncoding();
  qrt_encoding anyEncoding() { return oneIn(3) ? kFloat : integerEncoding(); }
  qrt_epilogue epilogue();
  int32_t rounding() { return oneIn(2) ? 0 : between(1, 3); }
  qrt_window window();
  /// Floats lie in [-1, 1], and quantized values anywhere.
  Tensor tensor(qrt_dtype dtype, const Shape &shape);
  /// i8, or i16 in [-255, 255].
  Tensor integerWeights(const Shape &shape);
  Tensor scales(const Shape &shape, float typical);

private:
  std::mt19937 engine;
};

} // namespace qrt::test

#endif // QRT_TEST_RANDOM_H
