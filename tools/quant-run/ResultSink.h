//===- ResultSink.h - What quant-run does with results ----------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H
#define QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H

#include "Formats/Tensors/Samples.h"
#include "mlir/Support/LLVM.h"

namespace mlir::qgraph {

class Model;
struct Report;

/// Takes the results of each sample in turn.
class ResultSink {
public:
  virtual ~ResultSink() = default;

  virtual llvm::Error add(const Sample &sample,
                          ArrayRef<HostTensor> results) = 0;
  /// Called after the last sample.
  virtual llvm::Error finish() { return llvm::Error::success(); }
  /// Called once nothing else can fail. Only this may replace files.
  virtual llvm::Error commit() { return llvm::Error::success(); }
};

/// Prints names, types and values to stdout.
std::unique_ptr<ResultSink> createResultPrinter(ArrayRef<std::string> names,
                                                size_t numSamples);

/// Writes one tensor file, or one for each sample if `path` is a folder.
llvm::Expected<std::unique_ptr<ResultSink>>
createResultWriter(StringRef path, ArrayRef<std::string> names,
                   size_t numSamples);

/// Runs `reference` on the same samples, and prints how far `model` is from it.
/// The figures also become the outputs of `report`.
llvm::Expected<std::unique_ptr<ResultSink>>
createComparison(const Model &model, Model &reference, Report &report);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H
