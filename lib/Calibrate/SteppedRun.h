//===- SteppedRun.h - Running all samples a layer at a time -----*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_STEPPEDRUN_H
#define QGRAPH_LIB_CALIBRATE_STEPPEDRUN_H

#include "Calibrate/ObservedRun.h"
#include "Calibrate/Step.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

/// Computes values of a function in program order. Each step compiles only the
/// ops since the last, so weights further on may change in between. It keeps,
/// for each sample, the tensors that later ops read.
class SteppedRun {
public:
  static FailureOr<SteppedRun> open(func::FuncOp function,
                                    const Sampling &sampling);

  size_t countSamples() const { return samples.size(); }
  /// Shows the operand to `see` in its canonical form, for each sample. Its
  /// layer must be outside any loop or branch.
  LogicalResult compute(const LayerOperand &operand,
                        function_ref<void(const WatchedTensor &)> see);

private:
  SteppedRun(func::FuncOp function, int threads)
      : function(function), threads(threads) {}
  Step planStep(Value wanted);
  bool isReadLater(Value value) const;
  OwningOpRef<ModuleOp> outline(const Step &step, const LayerOperand &operand);

  func::FuncOp function;
  int threads;
  /// Their descriptions.
  std::vector<std::string> samples;
  llvm::MapVector<Value, std::vector<HostTensor>> kept;
  DenseSet<Operation *> done;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_STEPPEDRUN_H
