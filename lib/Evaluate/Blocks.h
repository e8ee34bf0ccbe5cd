//===- Blocks.h - Cutting a model where little is alive ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_BLOCKS_H
#define QGRAPH_LIB_EVALUATE_BLOCKS_H

#include "Calibrate/Step.h"
#include "Evaluate/TunableLayers.h"
#include "Evaluate/Work.h"

namespace mlir::qgraph {

/// A few layers, and the ops between them.
struct ModelBlock {
  Step step;
  /// Indices of the tunable layers of which it computes a result.
  SetVector<size_t> tunables;
  /// Pairs of a result of the function and the step's output that gives it.
  SmallVector<std::pair<size_t, size_t>> results;
  /// The step's outputs that later blocks read.
  SmallVector<size_t> carried;
  /// Its inputs that no later block reads.
  SmallVector<Value> spent;
};

/// In program order. `lasting`, if any, is the result of a tunable layer, and
/// is carried to the end.
std::vector<ModelBlock> cutIntoBlocks(func::FuncOp function,
                                      ArrayRef<TunableLayer> tunables,
                                      const Work &work, Value lasting);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_BLOCKS_H
