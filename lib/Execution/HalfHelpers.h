//===- HalfHelpers.h - Conversions of 16-bit floats -------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_HALFHELPERS_H
#define QGRAPH_LIB_EXECUTION_HALFHELPERS_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::qgraph {

/// If `module` uses f16 or bf16, gives it private copies of the conversions
/// that LLVM calls where the CPU has no instruction. Nothing refers to them
/// before instruction selection, so this must follow optimization.
llvm::Error defineHalfHelpers(llvm::Module &module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_HALFHELPERS_H
