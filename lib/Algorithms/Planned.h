//===- Planned.h - The specs that layers will get in stage 1 ----*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_PLANNED_H
#define QGRAPH_LIB_ALGORITHMS_PLANNED_H

#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

struct PlannedLayer {
  /// The weight's spec is never null.
  LayerConfig config;
  /// The same with a scale a token, if qgraph.per_token would give it that.
  std::optional<LayerConfig> perToken;
  /// It reads an argument that arrives as integers.
  bool readsBorder;
};

/// By name, each linear layer and convolution whose weight will be quantized.
using PlannedLayers = llvm::StringMap<PlannedLayer>;
FailureOr<PlannedLayers> planLayers(ModuleOp module,
                                    const Quantizer &quantizer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_PLANNED_H
