//===- WeightArguments.h - Arguments that are weights -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_QGRAPH_WEIGHTARGUMENTS_H
#define QGRAPH_LIB_DIALECT_QGRAPH_WEIGHTARGUMENTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

/// On a function: the names of those arguments that are weights.
constexpr StringLiteral kWeightsAttr = "qgraph.weights";

/// The result whose `qgraph.aliases` names the argument.
std::optional<unsigned> findOverwritingResult(func::FuncOp function,
                                              unsigned argument);
inline bool isOverwritten(func::FuncOp function, unsigned argument) {
  return findOverwritingResult(function, argument).has_value();
}
/// Whether any result overwrites an argument, as in a decoder's step.
bool overwritesState(func::FuncOp function);

/// The arguments that the function reads, and that `qgraph.weights` lists or
/// that are named like a parameter. One that `qgraph.weight_quantize` takes, or
/// that a result overwrites, is meant to be an input.
SmallVector<BlockArgument> findWeightArguments(func::FuncOp function);

/// Takes the names that no argument has any more out of `qgraph.weights`.
void pruneWeightNames(func::FuncOp function);

/// Empty if it has none.
StringRef getArgumentName(BlockArgument argument);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_QGRAPH_WEIGHTARGUMENTS_H
