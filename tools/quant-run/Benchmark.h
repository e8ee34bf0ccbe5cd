//===- Benchmark.h - Timing a model -----------------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H
#define QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H

#include "Evaluate/Timing.h"

namespace mlir::qgraph {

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

#endif // QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H
