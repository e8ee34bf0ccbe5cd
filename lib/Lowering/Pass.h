//===- Pass.h - What the passes of stage 5 share ----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_PASS_H
#define QGRAPH_LIB_LOWERING_PASS_H

#include "Support/PassDetail.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qgraph/Dialect/QCall.h"
#include "qgraph/LoweringPasses.h"

namespace mlir::qgraph {

/// The public functions. The others are generated kernels and declarations.
inline SmallVector<func::FuncOp> getEntries(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                [](auto entry) { return entry.isPublic(); });
}

/// A pass that works on each of those in turn.
class EntryPass : public OperationPass<ModuleOp> {
protected:
  using OperationPass::OperationPass;
  virtual void runOnEntry(func::FuncOp function) = 0;
  void runOnOperation() final {
    for (func::FuncOp function : getEntries(getOperation()))
      runOnEntry(function);
  }
};

/// The whole of such a pass, if one function does its work. Instantiating this
/// for the generated `Base` defines the pass's create function.
template <template <typename> class Base, void (*Run)(func::FuncOp)>
struct PassFromFunction : Base<PassFromFunction<Base, Run>> {
  void runOnEntry(func::FuncOp function) override { Run(function); }
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_PASS_H
