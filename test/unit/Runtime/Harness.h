//===- Harness.h - Contexts, random cases and comparison --------*- C++ -*-===//

#ifndef QRT_TEST_HARNESS_H
#define QRT_TEST_HARNESS_H

#include "Random.h"

#include <gtest/gtest.h>

#include <functional>
#include <set>

namespace qrt::test {

/// Creates a context with QRT_ISA set to `isa`; "" takes the best.
ContextPtr createContext(const char *isa, int threads,
                         qrt_status *status = nullptr);

/// Runs a test on each instruction set, with contexts of 1, 2 and 3 threads.
class EveryIsa : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override;

  /// Expects call(context, output) to give `expected` in every context. With a
  /// tolerance of 0 the bits must match, but for the payload of NaN. They
  /// always must between the contexts.
  void expectResult(
      const Tensor &expected, double tolerance,
      const std::function<qrt_status(qrt_context *, const qrt_tensor *)> &call);

  std::vector<ContextPtr> contexts;
};

#ifdef __aarch64__
constexpr const char *kIsaNames[] = {"neoni8mm", "neondot", "portable"};
#else
constexpr const char *kIsaNames[] = {"avx512vnni", "avxvnni", "avx2",
                                     "portable"};
#endif

#define QRT_INSTANTIATE_FOR_EVERY_ISA(Suite)                                   \
  INSTANTIATE_TEST_SUITE_P(                                                    \
      Isa, Suite, testing::ValuesIn(kIsaNames),                                \
      [](const auto &info) { return std::string(info.param); })

testing::AssertionResult matches(const Tensor &actual, const Tensor &expected,
                                 double tolerance = 0);

/// `encoding` with its zero point at the lowest value, at 0 and at the highest.
inline std::vector<qrt_encoding> withExtremeZeroPoints(qrt_encoding encoding) {
  std::vector<qrt_encoding> encodings;
  for (int32_t zeroPoint : std::set<int32_t>{encoding.min, 0, encoding.max}) {
    encoding.zero_point = zeroPoint;
    encodings.push_back(encoding);
  }
  return encodings;
}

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
