//===- Scores.h - From a product to the input of a softmax ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_ATTENTION_SCORES_H
#define QGRAPH_LIB_LOWERING_ATTENTION_SCORES_H

#include "Lowering/Attention/Broadcast.h"
#include "qgraph/Dialect/QKernel.h"

#include <cmath>

namespace mlir::qgraph {

/// Something that a model adds to its scores, or selects them by.
struct MaskTerm {
  bool isCondition() const { return hidden.has_value(); }

  Broadcast source;
  /// What multiplies a bias.
  double factor = 1;
  /// For a condition: what replaces a score where `source` is not `keepsIf`.
  std::optional<float> hidden = std::nullopt;
  bool keepsIf = true;
};

/// scores = max(cap * tanh(scale * product / cap) with `terms`, floor)
struct Scores {
  qkernel::MatmulOp product;
  Value value = product;
  double scale = 1;
  /// 0 if there is no tanh.
  double cap = 0;
  SmallVector<MaskTerm, 2> terms = {};
  float floor = -INFINITY;
};

/// Whether `op` only regroups the matrices that `product` has given.
bool regroupsScores(Operation *op, qkernel::MatmulOp product);

/// Takes in the ops after `scores.value`, as far as the equation holds and
/// nothing else reads their results.
Scores followScores(Scores scores);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_ATTENTION_SCORES_H
