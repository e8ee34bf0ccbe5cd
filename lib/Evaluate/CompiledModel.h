//===- CompiledModel.h - A model to run, and to compare ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_COMPILEDMODEL_H
#define QGRAPH_LIB_EVALUATE_COMPILEDMODEL_H

#include "Evaluate/OutputMetrics.h"
#include "Execution/Executable.h"
#include "Formats/Tensors/Samples.h"
#include "Numerics/Grid.h"

namespace mlir::qgraph {

/// An executable, and what a comparison must know of its results.
class CompiledModel {
public:
  /// How much of a model is read to learn how to measure its results. Only the
  /// graph shows its masks, and which results may be logits.
  enum class Reading { Signature, Graph };

  /// Messages call the model `name`.
  static FailureOr<CompiledModel> compile(OwningOpRef<ModuleOp> module,
                                          StringRef name,
                                          ExecutableOptions options,
                                          Reading reading);

  StringRef getName() const { return name; }
  const Executable &getExecutable() const { return *executable; }
  const OutputMetrics &getMetrics() const { return metrics; }
  /// Distinct names for the results: their own, else `output0`, `output1`, ...
  ArrayRef<std::string> getResultNames() const { return resultNames; }

  /// The results are valid until the next run.
  llvm::Expected<SmallVector<HostTensor>> run(const Sample &sample);
  /// Dequantizes a result that is passed as integers, and returns any other.
  HostTensor getRealValues(size_t result, const HostTensor &tensor) const;

private:
  void readSignature(ModuleOp module, StringRef entry);

  std::string name;
  std::unique_ptr<Executable> executable;
  std::vector<std::string> resultNames;
  OutputMetrics metrics;
  /// For the results that are passed as integers, by index.
  DenseMap<size_t, Grid> grids;
};

/// "fused" or "lowered", or nothing if `module` still has its layers.
StringRef findLateStage(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_COMPILEDMODEL_H
