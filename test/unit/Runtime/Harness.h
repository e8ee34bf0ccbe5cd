//===- Harness.h - Contexts, random cases and comparison --------*- C++ -*-===//

#ifndef QRT_TEST_HARNESS_H
#define QRT_TEST_HARNESS_H

#include "Reference.h"

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <random>
#include <set>

namespace qrt::test {

using ContextPtr = std::unique_ptr<qrt_context, void (*)(qrt_context *)>;
using LayerPtr = std::unique_ptr<qrt_layer, void (*)(qrt_layer *)>;

/// Creates a context with QRT_ISA set to `isa`; "" takes the best.
ContextPtr createContext(const char *isa, int threads,
                         qrt_status *status = nullptr);

/// Runs a test on each instruction set, with contexts of 1, 2 and 3 threads.
class EveryIsa : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override;

  /// Expects call(context, output) to give `expected` in every context. With a
  /// tolerance of 0 the bits must match, but for the payload of NaN.
  void expectResult(
      const Tensor &expected, double tolerance,
      const std::function<qrt_status(qrt_context *, const qrt_tensor *)> &call);

  std::vector<ContextPtr> contexts;
};

#define QRT_INSTANTIATE_FOR_EVERY_ISA(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(                                                    \
      Isa, Suite,                                                              \
      testing::Values("avx512vnni", "avxvnni", "avx2", "portable"),            \
      [](const auto &info) { return std::string(info.param); })

testing::AssertionResult matches(const Tensor &actual, const Tensor &expected,
                                 double tolerance = 0);

/// What a float product of these tests may be off by, after `epilogue`.
inline double floatTolerance(const qrt_epilogue &epilogue) {
  return epilogue.output.dtype == QRT_F32
             ? 1e-3
             : std::ceil(1e-3 / epilogue.output.scale);
}

/// `encoding` with its zero point at the lowest value, at 0 and at the highest.
inline std::vector<qrt_encoding> withExtremeZeroPoints(qrt_encoding encoding) {
  std::vector<qrt_encoding> encodings;
  for (int32_t zeroPoint : std::set<int32_t>{encoding.min, 0, encoding.max}) {
    encoding.zero_point = zeroPoint;
    encodings.push_back(encoding);
  }
  return encodings;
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

/// Calls body(random) for `count` seeds, up to the first failure.
template <typename Body>
void forSeeds(int count, Body body) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Random random(seed);
    body(random);
  }
}

} // namespace qrt::test

#endif // QRT_TEST_HARNESS_H
