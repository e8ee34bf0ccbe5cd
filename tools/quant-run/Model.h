//===- Model.h - A model file, compiled and ready to run --------*- C++ -*-===//

#ifndef QGRAPH_TOOLS_QUANT_RUN_MODEL_H
#define QGRAPH_TOOLS_QUANT_RUN_MODEL_H

#include "Meaning.h"

#include "Execution/Executable.h"
#include "Formats/Tensors/Samples.h"
#include "Support/DiagnosticPrinter.h"

namespace mlir::qgraph {

class Model {
public:
  static llvm::Expected<std::unique_ptr<Model>>
  load(StringRef path, const ExecutableOptions &options,
       Reading reading = Reading::None);

  StringRef getPath() const { return path; }
  const ModelSource &getSource() const { return source; }
  const Executable &getExecutable() const { return *executable; }
  const Meaning &getMeaning() const { return meaning; }
  /// Distinct names for the results: their own, else `output0`, `output1`, ...
  ArrayRef<std::string> getResultNames() const { return resultNames; }

  /// The results are valid until the next run.
  llvm::Expected<SmallVector<HostTensor>> run(const Sample &sample);

private:
  Model(StringRef path, ModelSource source);
  LogicalResult compile(const ExecutableOptions &options, Reading reading);

  std::string path;
  // Each of these four refers to those before it.
  ModelSource source;
  DiagnosticPrinter printer;
  MLIRContext context;
  std::unique_ptr<Executable> executable;
  std::vector<std::string> resultNames;
  Meaning meaning;
};

} // namespace mlir::qgraph

#endif // QGRAPH_TOOLS_QUANT_RUN_MODEL_H
