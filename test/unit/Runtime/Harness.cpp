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
  for (const ContextPtr &context : contexts) {
    Tensor actual(expected.dtype, expected.shape);
    ASSERT_EQ(call(context.get(), actual.abi()), QRT_OK)
        << qrt_cpu_context_error(context.get());
    ASSERT_TRUE(matches(actual, expected, tolerance))
        << "on " << qrt_cpu_context_threads(context.get()) << " threads";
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
