//===- Planned.h - The specs that layers will get in stage 1 ----*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_PLANNED_H
#define QGRAPH_LIB_ALGORITHMS_PLANNED_H

#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

FailureOr<PlannedLayers> planLayers(ModuleOp module,
                                    const Quantizer &quantizer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_PLANNED_H
