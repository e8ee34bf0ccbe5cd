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
  /// How much of a model is read to learn how to measure its results. Reading
  /// the graph takes a run of stage 0.
  enum class Reading { Signature, Graph };

  /// Messages call the model `name`.
  static FailureOr<CompiledModel> compile(OwningOpRef<ModuleOp> module,
                                          StringRef name,
                                          const ExecutableOptions &options,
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
  void readResults(ModuleOp module, StringRef entry, Reading reading);

  std::string name;
  std::unique_ptr<Executable> executable;
  std::vector<std::string> resultNames;
  OutputMetrics metrics;
  /// For the results that are passed as integers, by index.
  DenseMap<size_t, Grid> grids;
};

/// "fused" or "lowered", or nothing if `module` still has its layers.
StringRef findLateStage(ModuleOp module);

/// Runs stage 0, which would drop `entry` if that were private and unused.
LogicalResult prepareEntry(ModuleOp module, StringRef entry);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_COMPILEDMODEL_H
