//===- Rescaling.h - Moving scales between tensors and weights --*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_RESCALING_H
#define QGRAPH_LIB_ALGORITHMS_RESCALING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::qgraph {

/// Does to `floats` what `rescaled` has recorded and it has not, as far as the
/// layers agree, so that the tensors of both mean the same.
void replayRescalings(ModuleOp rescaled, ModuleOp floats);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_RESCALING_H
