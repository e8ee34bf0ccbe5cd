//===- ViewsTest.cpp - Reading strided views in runs ----------------------===//

#include "Analysis/Views.h"

#include <gtest/gtest.h>
#include <random>

using namespace mlir;
using namespace mlir::qgraph;

/// Permuted axes, some of them empty, long, broadcast or sliced.
static StridedView makeRandomView(std::mt19937 &random) {
  constexpr int64_t kSizes[] = {0, 1, 1, 2, 3, 3, 5, 64, 131};
  StridedView dense;
  int64_t stride = 1;
  for (unsigned rank = random() % 5; rank != 0 && stride < 1000; --rank) {
    int64_t size = kSizes[random() % std::size(kSizes)];
    dense.shape.insert(dense.shape.begin(), size);
    dense.strides.insert(dense.strides.begin(), random() % 6 ? stride : 0);
    stride *= size + (random() % 4 == 0);
  }
  auto order = llvm::to_vector(llvm::seq<int64_t>(dense.shape.size()));
  if (random() % 2)
    llvm::shuffle(order.begin(), order.end(), random);
  return {pick(dense.shape, order), pick(dense.strides, order), 7};
}

TEST(Views, RunsCoverEachElementOnce) {
  std::mt19937 random(0);
  for (int trial = 0; trial < 500; ++trial) {
    StridedView view = makeRandomView(random);
    std::vector<int64_t> expected;
    forEachOffset(view.shape, view.strides, view.offset,
                  [&](int64_t offset) { expected.push_back(offset); });
    std::vector<int64_t> actual(expected.size());
    view.forEachRun(
        [&](int64_t from, int64_t stride, int64_t count, int64_t to) {
          for (int64_t i = 0; i < count; ++i)
            actual.at(to + i) += from + i * stride;
        });
    ASSERT_EQ(actual, expected) << "trial " << trial;
  }
}
