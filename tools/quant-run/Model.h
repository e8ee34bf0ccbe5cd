//===- Model.h - A compiled model file, and timing it -----------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_MODEL_H
#define QGRAPH_TOOLS_QUANT_RUN_MODEL_H

#include "../ModelContext.h"
#include "Evaluate/Timing.h"

namespace mlir::qgraph {

struct Model {
  explicit Model(ModelSource file) : source(std::move(file)), own(source) {}

  // Each of these refers to those before it.
  ModelSource source;
  ModelContext own;
  CompiledModel compiled;
};

/// Prints the latency of `model`, and its speed-up over `reference` if given.
llvm::Error runBenchmark(CompiledModel &model, CompiledModel *reference,
                         const Sample &sample);

/// Warms up and prints `ready`. Then answers each count on stdin with a line of
/// that many times in milliseconds, so that a driver can alternate programs.
llvm::Error serveBenchmarkBlocks(CompiledModel &model, const Sample &sample);

/// Prints the median time of each step of `model`, which fills `profile`.
llvm::Error printProfile(CompiledModel &model, Profile &profile,
                         const Sample &sample);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_MODEL_H
