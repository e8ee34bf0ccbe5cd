//===- OpQueue.h - Visits a growing set of ops in program order -*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_OPQUEUE_H
#define QGRAPH_LIB_ANALYSIS_OPQUEUE_H

#include "Analysis/Queries.h"

namespace mlir::qgraph {

/// Holds ops of one block, and gives each out once, the earliest first.
class OpQueue {
public:
  explicit OpQueue(Operation *first) : block(first->getBlock()) { push(first); }

  void push(Operation *op) {
    if (op->getBlock() == block && seen.insert(op).second)
      pending.push_back(op);
  }

  void pushReaders(Value value) {
    for (OpOperand &use : value.getUses()) {
      if (pending.size() > kMaxOps)
        break;
      if (readsElements(use))
        push(use.getOwner());
    }
  }

  bool empty() const { return pending.empty(); }

  /// Null at the end, and past a size that no layer has.
  Operation *pop() {
    if (pending.empty() || seen.size() - pending.size() == kMaxOps)
      return nullptr;
    auto *earliest = llvm::min_element(pending, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    std::swap(*earliest, pending.back());
    return pending.pop_back_val();
  }

private:
  static constexpr size_t kMaxOps = 64;

  Block *block;
  SmallPtrSet<Operation *, 16> seen;
  SmallVector<Operation *> pending;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_OPQUEUE_H
