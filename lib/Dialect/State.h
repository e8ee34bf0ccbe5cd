//===- State.h - Functions that keep state between runs ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_STATE_H
#define QGRAPH_LIB_DIALECT_STATE_H

#include "Dialect/Common.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

/// Whether a result overwrites an argument, as in a decoder's step.
inline bool overwritesState(func::FuncOp function) {
  return llvm::any_of(
      llvm::seq(function.getNumResults()), [&](unsigned result) {
        return function.getResultAttr(result, kAliasesAttr) != nullptr;
      });
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_STATE_H
