//===- LoweringPasses.h - The passes of stage 5 -----------------*- C++ -*-===//
//
// The targets build their pipelines from these. They may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LOWERINGPASSES_H
#define QGRAPH_LOWERINGPASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DECL
#include "qgraph/LoweringPasses.h.inc"

} // namespace mlir::qgraph

#endif // QGRAPH_LOWERINGPASSES_H
