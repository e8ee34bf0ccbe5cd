//===- OutputMetrics.h - The measure that suits each output -----*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_OUTPUTMETRICS_H
#define QGRAPH_LIB_EVALUATE_OUTPUTMETRICS_H

#include "Evaluate/Masks.h"
#include "Evaluate/Measure.h"

namespace mlir::qgraph {

/// What the graph of a function says of how to measure its outputs.
class OutputMetrics {
public:
  /// Knows nothing of the graph, so any float output may be logits.
  OutputMetrics() = default;
  /// `function` is at stage 0 to 3.
  explicit OutputMetrics(func::FuncOp function);

  /// Takes over what the results of `function` state with qgraph.logits.
  void adoptStatedKinds(func::FuncOp function);
  /// The same, from the metrics of another form of the model.
  void adoptStatedKinds(const OutputMetrics &other);
  /// An offset, or the larger operands of a concat, can hide a ruined result
  /// from its SQNR. From now on, plain values are evaluated as variations.
  void enableVariations() { usesVariations = true; }
  /// Fixes the kind of an output, for comparisons on too few values to tell.
  void fixKind(size_t output, OutputKind kind);

  /// Skips the positions that the `inputs` mask.
  ErrorSums compare(size_t output, const HostTensor &actual,
                    const HostTensor &expected,
                    ArrayRef<HostTensor> inputs) const;
  OutputKind getKind(size_t output, qrt_dtype dtype,
                     const ErrorSums &sums) const;

private:
  struct Output {
    std::optional<bool> isLogits;
    bool mayBeLogits = true;
    /// Integers that are rounded floats, such as coordinates.
    bool isMagnitude = false;
    /// The axis of the concat that it is, if any, and the sizes along that.
    int64_t axis = 0;
    SmallVector<int64_t> sizes = {};
    bool isStated = false;
  };

  const Output &get(size_t output) const {
    return output < outputs.size() ? outputs[output] : unknown;
  }
  Output &edit(size_t output);

  std::vector<Output> outputs;
  Output unknown;
  bool usesVariations = false;
  SmallVector<Mask, 1> masks;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_OUTPUTMETRICS_H
