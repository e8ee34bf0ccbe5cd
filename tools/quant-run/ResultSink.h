//===- ResultSink.h - What quant-run does with results ----------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H
#define QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H

#include "Formats/Tensors/Samples.h"
#include "mlir/Support/LLVM.h"

namespace mlir::qgraph {

struct Model;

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

/// The paths of the files that earlier runs have left in the folder `path`.
std::vector<std::string> listEarlierResults(StringRef path);

/// Writes `sample0000.npz` and so on, which take the place of an earlier run's
/// at `commit`. A signal before that removes them. Only one exists at a time.
llvm::Expected<std::unique_ptr<ResultSink>>
createFolderWriter(StringRef path, ArrayRef<std::string> names,
                   size_t numSamples);

struct ReportRequest {
  /// An .html or .json file. Empty asks for no report.
  StringRef path;
  int threads;
  StringRef target;
  bool timesLayers;
};

/// Runs `reference` on the same samples, and prints how far `model` is from it.
/// A report runs the model again, so this must be the last sink.
llvm::Expected<std::unique_ptr<ResultSink>>
createComparisonSink(Model &model, Model &reference,
                     const ReportRequest &request);

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_RESULTSINK_H
