//===- Codegen.h - From stage 5 to machine code -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EXECUTION_CODEGEN_H
#define QGRAPH_LIB_EXECUTION_CODEGEN_H

#include "Lowering/Calls/Program.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace llvm {
class Module;
class TargetMachine;
namespace orc {
class JITTargetMachineBuilder;
} // namespace orc
} // namespace llvm

namespace mlir::qgraph {

/// Adds what translating a lowered module to LLVM IR needs.
void registerJitTranslations(DialectRegistry &registry);
/// Adds every dialect that compiling a model may load, for a pass that does so.
void getJitDialects(DialectRegistry &registry);

/// Compiles the GPU kernels of a stage 5 module, if it has any, into its
/// global.
LogicalResult embedGpuCode(ModuleOp module);

/// Rewrites exp, erf and running maxima in the CPU's generated kernels. They
/// stay within a few ulp and keep NaN, but an exp below 2e-38 may be 0.
void speedUpHostMath(ModuleOp module);

/// Lowers a stage 5 module to the LLVM dialect, in place.
LogicalResult lowerToLlvmDialect(ModuleOp module);

/// If `module` uses f16 or bf16, gives it private copies of the conversions
/// that LLVM calls where the CPU has no instruction. Nothing refers to them
/// before instruction selection, so this must follow optimization.
llvm::Error defineHalfHelpers(llvm::Module &module);

/// This machine's CPU, for position-independent code.
llvm::Expected<llvm::orc::JITTargetMachineBuilder> describeHost();

using Objects = SmallVector<std::unique_ptr<llvm::MemoryBuffer>, 2>;
/// Optimizes `module`, and compiles it to objects that must be linked together.
/// Code that `runsBriefly` is not unrolled, and so compiles faster.
llvm::Expected<Objects> compileToObjects(llvm::Module &module,
                                         llvm::TargetMachine &machine,
                                         bool runsBriefly = false);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EXECUTION_CODEGEN_H
