//===- Variants.h - A model's code, once for each CPU -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_VARIANTS_H
#define QGRAPH_LIB_COMPILE_VARIANTS_H

#include "Compile/Cpu.h"
#include "Execution/Codegen.h"

namespace mlir::qgraph {

/// The symbol of one of kProgramSuffixes in the code of the library's function
/// number `function` for CPU number `variant`.
std::string getVariantSymbol(size_t function, size_t variant, StringRef suffix);

/// Compiles the program `entry` of a stage 5 module, lowering it in place.
llvm::Expected<Objects> compileVariants(ModuleOp module, StringRef entry,
                                        size_t function, ArrayRef<Cpu> cpus);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_VARIANTS_H
