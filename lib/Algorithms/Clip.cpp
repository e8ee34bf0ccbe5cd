//===- Clip.cpp - MSE weight clipping -------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Layers/Validity.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

LogicalResult clipWeights(ModuleOp module) {
  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  if (failed(layers))
    return failure();
  for (const Layer &layer : *layers) {
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    auto site = weight ? weight->get().getDefiningOp<AnnotateOp>() : nullptr;
    if (auto spec = site ? dyn_cast<SpecAttr>(site.getSpec()) : nullptr)
      site.setSpecAttr(spec.withObserver("mse"));
  }
  return success();
}

} // namespace mlir::qgraph
