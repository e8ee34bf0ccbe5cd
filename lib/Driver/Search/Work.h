//===- Work.h - What a layer and a probe cost -------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_DRIVER_SEARCH_WORK_H
#define QGRAPH_LIB_DRIVER_SEARCH_WORK_H

#include "Calibrate/Sampling.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// Estimates from the shapes, and from the sizes of the first sample.
class Work {
public:
  static FailureOr<Work> estimate(func::FuncOp function,
                                  const Sampling &sampling);

  double countWeights(const Layer &layer) const;
  /// In multiply-adds.
  double countOperations(const Layer &layer) const;
  size_t countSamples() const { return samples; }
  /// How many samples a probe of each layer may take, so that all probes cost
  /// about as much as a calibration, or a few seconds.
  size_t countProbeSamples(ArrayRef<Layer> layers, size_t probes) const;

private:
  double countElements(ArrayRef<int64_t> shape) const;

  size_t samples = 0;
  /// Stands for every dynamic size.
  int64_t dynamicSize = 128;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DRIVER_SEARCH_WORK_H
