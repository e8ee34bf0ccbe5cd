//===- Promotions.h - The cheapest order of widening ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_PROMOTIONS_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_PROMOTIONS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"

#include <queue>
#include <vector>

namespace mlir::qgraph {

/// One way to quantize an item.
struct Choice {
  double cost, error;
};

struct Promotion {
  size_t item;
  int32_t level;
};

/// From level 0 of each item, the step that removes the most error for its
/// cost, again and again. `take` may refuse one, which ends that item's rise.
template <typename Take>
void promoteGreedily(ArrayRef<SmallVector<Choice>> items, Take take) {
  std::priority_queue<std::tuple<double, size_t, int32_t>> steps;
  auto offer = [&](size_t item, int32_t from) {
    std::pair<double, int32_t> best = {0, 0};
    const Choice &now = items[item][from];
    for (auto level = from + 1; level < int32_t(items[item].size()); ++level) {
      const Choice &next = items[item][level];
      double gain =
          (now.error - next.error) / std::max(next.cost - now.cost, 1.0);
      if (gain > best.first)
        best = {gain, level};
    }
    if (best.second != 0)
      steps.emplace(best.first, item, best.second);
  };
  for (size_t item = 0; item < items.size(); ++item)
    offer(item, 0);
  while (!steps.empty()) {
    auto [gain, item, level] = steps.top();
    steps.pop();
    if (take(Promotion{item, level}))
      offer(item, level);
  }
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_PROMOTIONS_H
