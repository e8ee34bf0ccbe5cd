//===- Entry.h - The function of a model that gets compiled -----*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_ENTRY_H
#define QGRAPH_LIB_EXECUTION_ENTRY_H

#include "Lowering/Calls/Program.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

/// An empty `entry` is the only public function, else `main`.
FailureOr<func::FuncOp> findEntry(ModuleOp module, StringRef entry);

/// The functions of a library for which none are named: every public one,
/// unless an empty entry chooses among them. That is then the only element.
std::vector<std::string> findDefaultEntries(ModuleOp module);

/// Lowers `module` to stage 5 unless it is there, and takes the description of
/// `entry` out of it. `afterPrepare` sees the module if stage 0 runs.
FailureOr<Program>
lowerEntry(ModuleOp module, StringRef target, StringRef entry,
           StringRef fallback = "",
           const std::function<void(ModuleOp)> &afterPrepare = nullptr);

/// The bytes that the program reads for each constant. They point into the
/// attribute, or into an element added to `copies`.
FailureOr<SmallVector<ArrayRef<char>>>
getConstantBytes(Location loc, const Program &program,
                 std::vector<std::vector<char>> &copies);

/// The tensors' own names, else `stem` and the index. A repeated name gets a
/// suffix.
std::vector<std::string> getDistinctNames(ArrayRef<TensorSignature> tensors,
                                          StringRef stem);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_ENTRY_H
