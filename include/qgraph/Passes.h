//===- Passes.h - The stages of quantization --------------------*- C++ -*-===//

#ifndef QGRAPH_PASSES_H
#define QGRAPH_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DECL
#include "qgraph/Passes.h.inc"

} // namespace mlir::qgraph

#endif // QGRAPH_PASSES_H
