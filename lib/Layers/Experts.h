//===- Experts.h - The one spelling of a moe layer --------------*- C++ -*-===//
//
// Stage 0 rewrites each product of a mixture of experts as
//
//   y[..., n] = sum(x[..., k] * weight[choices[...], n, k])
//
// where a negative choice gives zeros.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LAYERS_EXPERTS_H
#define QGRAPH_LIB_LAYERS_EXPERTS_H

#include "mlir/IR/Builders.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// `choices` holds i64.
Value createExpertProduct(ImplicitLocOpBuilder &b, Value input, Value choices,
                          Value weight);

/// The choices of a moe layer, or null if it has another spelling.
Value getChoices(const Layer &layer);

/// Looks among the ops that compute a value, back to and including the nearest
/// products. A residual chain has no such end, so the answers are kept, and no
/// op may be erased meanwhile.
class RoutingSearch {
public:
  explicit RoutingSearch(std::function<bool(Operation *)> isWanted)
      : isWanted(std::move(isWanted)) {}

  /// Whether a wanted op is among those that lead to `last`, or is `last`.
  bool reachesFrom(Operation *last);

private:
  std::function<bool(Operation *)> isWanted;
  DenseMap<Operation *, bool> answers;
};

/// The anchors of the layers that choose among experts, read their biases or
/// weigh their results.
DenseSet<Operation *> findRouterLayers(ArrayRef<Layer> layers);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LAYERS_EXPERTS_H
