//===- AllocationTest.cpp - When the runtime allocates --------------------===//
//
// The runtime's buffers come from posix_memalign, which the linker sends
// through this file in order to count the calls and to make them fail.
//
//===----------------------------------------------------------------------===//

#include "Experts.h"

#include <atomic>
#include <cerrno>

using namespace qrt::test;

static std::atomic<int> allocations{0};
static std::atomic<size_t> allocatedBytes{0};
static std::atomic<bool> isMemoryFull{false};

extern "C" int __real_posix_memalign(void **, size_t, size_t);
extern "C" int __wrap_posix_memalign(void **memory, size_t alignment,
                                     size_t size) {
  ++allocations;
  allocatedBytes += size;
  return isMemoryFull ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

namespace {
class Allocation : public testing::Test {
protected:
  void TearDown() override { isMemoryFull = false; }

  qrt_status prepare() {
    qrt_conv2d_desc desc = {sizeof(desc),
                            kSigned,
                            {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}},
                            1,
                            kPlainFloat};
    qrt_layer *prepared;
    qrt_status status = qrt_cpu_conv2d_prepare(
        context.get(), &desc, Tensor(QRT_I8, {8, 3, 3, 8}).abi(),
        Tensor(QRT_F32, {8}).abi(), nullptr, &prepared);
    layer.reset(prepared);
    return status;
  }

  qrt_status convolve(int64_t size) {
    Shape shape = {1, size, size, 8};
    return qrt_cpu_conv2d(context.get(), layer.get(),
                          Tensor(QRT_I8, shape).abi(), nullptr,
                          Tensor(QRT_F32, shape).abi());
  }

  void runModel(int64_t size) {
    void *base;
    EXPECT_EQ(qrt_cpu_arena(context.get(), size, &base), QRT_OK);
    EXPECT_EQ(convolve(size), QRT_OK);
    for (qrt_encoding encoding : {kFloat, kUnsigned, kUnsigned16}) {
      qrt_matmul_desc desc = {sizeof(desc), encoding, encoding, kPlainFloat};
      Tensor operand(encoding.dtype, {2, size, size});
      EXPECT_EQ(qrt_cpu_matmul(context.get(), &desc, operand.abi(),
                               operand.abi(), nullptr,
                               Tensor(QRT_F32, operand.shape).abi()),
                QRT_OK);
    }
    Tensor bytes(QRT_U8, {size});
    EXPECT_EQ(qrt_cpu_lookup(context.get(), bytes.abi(),
                             Tensor(QRT_U8, {256}).abi(), Tensor(bytes).abi()),
              QRT_OK);
  }

  ContextPtr context = createContext("", 2);
  LayerPtr layer{nullptr, qrt_cpu_layer_destroy};
};
} // namespace

TEST_F(Allocation, OnlyForTheLargestShapesSoFar) {
  ASSERT_EQ(prepare(), QRT_OK);
  allocations = 0;
  runModel(40);
  EXPECT_GT(allocations, 0);
  allocations = 0;
  runModel(40);
  runModel(9);
  EXPECT_EQ(allocations, 0);
}

TEST_F(Allocation, FailureIsReportedAndRecoverable) {
  isMemoryFull = true;
  EXPECT_EQ(prepare(), QRT_OUT_OF_MEMORY);
  isMemoryFull = false;
  ASSERT_EQ(prepare(), QRT_OK);
  isMemoryFull = true;
  EXPECT_EQ(convolve(9), QRT_OUT_OF_MEMORY);
  isMemoryFull = false;
  EXPECT_EQ(convolve(9), QRT_OK);
}

TEST_F(Allocation, PackedLayersKeepTheirSize) {
  Random random(0);
  for (int bits = 1; bits <= 8; ++bits) {
    PackedMatrix matrix(random, 192, std::vector<Group>(8, {bits, 32}));
    allocatedBytes = 0;
    ASSERT_EQ(matrix.prepare(context.get(), layer), QRT_OK);
    int64_t given =
        matrix.codes.size() +
        matrix.scales.size() * (matrix.scaleType == QRT_F32 ? 4 : 2) +
        (matrix.zeroPoints.abi() ? matrix.zeroPoints.size() : 0) +
        (matrix.permutation.abi() ? matrix.depth * 4 : 0);
    EXPECT_LT(allocatedBytes, 1.1 * given) << bits << " bits";
  }
}

TEST_F(Allocation, PackedCallsRepeatWithoutIt) {
  Random random(0);
  PackedMatrix matrix(random, 70, {{4, 300}});
  isMemoryFull = true;
  EXPECT_EQ(matrix.prepare(context.get(), layer), QRT_OUT_OF_MEMORY);
  isMemoryFull = false;
  ASSERT_EQ(matrix.prepare(context.get(), layer), QRT_OK);
  for (bool isRepeat : {false, true}) {
    isMemoryFull = isRepeat;
    qrt_linear_desc desc = {sizeof(desc), kFloat, 0, kPlainFloat};
    for (int64_t rows : {1, 20})
      EXPECT_EQ(qrt_cpu_packed_linear(context.get(), layer.get(), &desc,
                                      Tensor(QRT_F32, {rows, 300}).abi(),
                                      nullptr, nullptr, nullptr,
                                      Tensor(QRT_F32, {rows, 70}).abi()),
                QRT_OK);
    EXPECT_EQ(qrt_cpu_reconstruct(context.get(), layer.get(),
                                  Tensor(QRT_F32, {70, 300}).abi()),
              QRT_OK);
  }
}

namespace {
class WarmContext : public EveryIsa {};
} // namespace

QRT_INSTANTIATE_FOR_EVERY_ISA(WarmContext);

TEST_P(WarmContext, NoRoutingAllocates) {
  forSeeds(12, [&](Random &random) {
    Experts experts(random, contexts[0].get(), 4, 70, 67);
    ContextPtr context = createContext(GetParam(), 3);
    auto run = [&](const Tensor &choices) {
      int64_t rows = choices.size();
      EXPECT_EQ(
          experts.run(
              context.get(), Tensor(experts.desc.input.dtype, {rows, 67}),
              experts.desc.has_row_scales ? Tensor(QRT_F32, {rows}) : Tensor(),
              choices, Tensor(QRT_F32, {rows, 70}).abi()),
          QRT_OK);
    };
    run(Tensor(QRT_I64, {100}, -1));
    allocations = 0;
    for (int expert = 0; expert < 4; ++expert)
      run(Tensor(QRT_I64, {100}, expert));
    run(Tensor(QRT_I64, {5}, {3, 0, 3, 1, 0}));
    EXPECT_EQ(allocations, 0);
  });
}

TEST_P(WarmContext, ShorterAttentionDoesNotAllocate) {
  for (int32_t transposed : {0, int32_t(QRT_RHS_TRANSPOSED)}) {
    ContextPtr context = createContext(GetParam(), 2);
    qrt_matmul_desc desc = {sizeof(desc), kFloat, kFloat,
                            kPlainFloat,  0,      transposed | QRT_RHS_PREFIX};
    Tensor cache(QRT_F32, {80, 400, 16});
    auto run = [&](int64_t rows, int64_t positions) {
      Tensor heads(QRT_F32, {80, rows, 16}),
          scores(QRT_F32, {80, rows, positions});
      EXPECT_EQ(qrt_cpu_matmul(context.get(), &desc,
                               (transposed ? heads : scores).abi(), cache.abi(),
                               nullptr, (transposed ? scores : heads).abi()),
                QRT_OK);
    };
    run(17, 400);
    allocations = 0;
    run(16, 400);
    run(3, 129);
    run(1, 1);
    EXPECT_EQ(allocations, 0);
  }
}
