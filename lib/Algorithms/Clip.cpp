//===- Clip.cpp - MSE weight clipping -------------------------------------===//

#include "Algorithms/Algorithms.h"

namespace mlir::qgraph {

/// Stage 3 and GPTQ do the clipping, when they choose scales by this observer.
static LogicalResult clipWeights(AlgorithmContext &context) {
  for (const Layer &layer : context.getLayers()) {
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    auto site = weight ? weight->get().getDefiningOp<AnnotateOp>() : nullptr;
    if (auto spec = site ? dyn_cast<SpecAttr>(site.getSpec()) : nullptr)
      site.setSpecAttr(spec.withObserver("mse"));
  }
  return success();
}

Algorithm createClipping() {
  Algorithm algorithm{"clip", Algorithm::Stage::AfterAnnotate, clipWeights};
  algorithm.isDefault = std::mem_fn(&ModelSummary::hasLowBitWeights);
  return algorithm;
}

} // namespace mlir::qgraph
