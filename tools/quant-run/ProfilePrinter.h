//===- ProfilePrinter.h - The tables of --profile ---------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_PROFILEPRINTER_H
#define QGRAPH_TOOLS_QUANT_RUN_PROFILEPRINTER_H

#include "Evaluate/Timing.h"

namespace mlir::qgraph {

/// Prints the median time of each step of `model`, which fills `profile`.
llvm::Error printProfile(CompiledModel &model, Profile &profile,
                         const Sample &sample);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_PROFILEPRINTER_H
