//===- Harness.cpp - Contexts, random cases and comparison ----------------===//

#include "Harness.h"

#include <cstdlib>

namespace qrt::test {

ContextPtr createContext(const char *isa, int threads, qrt_status *status) {
  setenv("QRT_ISA", isa, 1);
  qrt_context_options options = {sizeof(options), threads, nullptr};
  qrt_context *context = nullptr;
  qrt_status result = qrt_cpu_context_create(&options, &context);
  unsetenv("QRT_ISA");
  if (status)
    *status = result;
  else
    EXPECT_EQ(result, QRT_OK) << qrt_cpu_context_error(context);
  return {context, qrt_cpu_context_destroy};
}

void EveryIsa::SetUp() {
  for (int threads : {1, 2, 3}) {
    qrt_status status;
    contexts.push_back(createContext(GetParam(), threads, &status));
    if (status != QRT_OK && GetParam() != std::string("portable"))
      GTEST_SKIP() << qrt_cpu_context_error(contexts.back().get());
    ASSERT_STREQ(qrt_cpu_context_isa(contexts.back().get()), GetParam());
  }
}

void EveryIsa::expectResult(
    const Tensor &expected, double tolerance,
    const std::function<qrt_status(qrt_context *, const qrt_tensor *)> &call) {
  Tensor first;
  for (const ContextPtr &context : contexts) {
    Tensor actual(expected.dtype, expected.shape);
    ASSERT_EQ(call(context.get(), actual.abi()), QRT_OK)
        << qrt_cpu_context_error(context.get());
    ASSERT_TRUE(matches(actual, expected, tolerance))
        << "on " << qrt_cpu_context_threads(context.get()) << " threads";
    if (context == contexts.front())
      first = actual;
    ASSERT_TRUE(matches(actual, first)) << "the thread count changes the bits";
  }
}

testing::AssertionResult matches(const Tensor &actual, const Tensor &expected,
                                 double tolerance) {
  for (int64_t index = 0, size = expected.size(); index < size; ++index) {
    double a = actual[index], e = expected[index];
    bool same = (std::isnan(a) && std::isnan(e)) ||
                (a == e && std::signbit(a) == std::signbit(e));
    if (!same && !(tolerance > 0 && std::abs(a - e) <= tolerance))
      return testing::AssertionFailure()
             << "element " << index << " of "
             << testing::PrintToString(expected.shape) << " is " << a
             << ", not " << e;
  }
  return testing::AssertionSuccess();
}

} // namespace qrt::test
