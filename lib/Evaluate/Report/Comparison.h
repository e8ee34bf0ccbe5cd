//===- Comparison.h - A model beside its reference --------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_REPORT_COMPARISON_H
#define QGRAPH_LIB_EVALUATE_REPORT_COMPARISON_H

#include "Calibrate/ObservedRun.h"
#include "Evaluate/CompiledModel.h"
#include "Evaluate/Report/ReportData.h"

namespace mlir::qgraph {

/// Fills a report, one sample at a time. Both models must outlive it.
class Comparison {
public:
  /// Fails unless the models have as many results.
  static llvm::Expected<std::unique_ptr<Comparison>>
  create(CompiledModel &model, CompiledModel &reference);

  /// Measures each layer too, on the CPU. This takes a copy of each model, and
  /// the two must be in one context. Call it before the first sample.
  /// The advice suits `target`, which may be empty.
  llvm::Error addLayers(OwningOpRef<ModuleOp> modelCopy,
                        OwningOpRef<ModuleOp> referenceCopy, int threads,
                        StringRef target, bool timesLayers);

  /// `results` are the model's for `sample`. With layers, the model may run
  /// again, after which they are no longer valid.
  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results);
  /// Call this once, after at least one sample.
  const ReportData &finish();

private:
  Comparison(CompiledModel &model, CompiledModel &reference);
  /// Such a result holds codes, and is left out.
  bool differsInCacheFormat(size_t result) const;
  llvm::Error compareResults(const Sample &sample,
                             ArrayRef<HostTensor> results);
  llvm::Error measureSpeed(const Sample &sample);

  CompiledModel &model, &reference;
  OutputMetrics metrics;
  ReportData report;
  /// The element type of each of the reference's results.
  SmallVector<qrt_dtype> dtypes;

  int threads = 0;
  /// Both models as one, which adds to the errors of the report's layers.
  std::optional<WatchedProgram> layerErrors;
  /// The model, until the first sample has timed its layers.
  OwningOpRef<ModuleOp> untimed;
};

/// Surveys `model` into `report`, and moves the body of `reference` into it.
/// Each run of `program` then adds to the errors and ranges in `report`. Both
/// functions must be past stage 0, and take the same arguments.
LogicalResult watchLayerErrors(func::FuncOp model, func::FuncOp reference,
                               WatchedProgram &program, ReportData &report);

/// Sets the median time of each layer that has a kernel of its own on the CPU.
/// Consumes `module`, which is in Q/DQ form.
llvm::Error timeLayers(OwningOpRef<ModuleOp> module, StringRef entry,
                       int threads, ArrayRef<HostTensor> inputs,
                       ReportData &report);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_REPORT_COMPARISON_H
