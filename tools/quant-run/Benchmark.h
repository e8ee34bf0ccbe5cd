//===- Benchmark.h - Timing a model -----------------------------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H
#define QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H

#include "Model.h"

namespace mlir::qgraph {

/// Prints the latency of `model`, and its speed-up over `reference` if given.
llvm::Error runBenchmark(Model &model, Model *reference, const Sample &sample);

/// The median milliseconds of each model, from about 0.1 s of runs each.
llvm::Expected<SmallVector<double>> timeBriefly(ArrayRef<Model *> models,
                                                const Sample &sample);

/// Sorts `times`.
double findMedian(std::vector<double> &times);

/// Warms up and prints `ready`. Then answers each count on stdin with a line of
/// that many times in milliseconds, so that a driver can alternate programs.
llvm::Error serveBenchmarkBlocks(Model &model, const Sample &sample);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_BENCHMARK_H
