//===- Sensitivity.h - What each layer's rounding costs ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_SENSITIVITY_H
#define QGRAPH_LIB_EVALUATE_SENSITIVITY_H

#include "Evaluate/TunableLayers.h"
#include "Evaluate/ValidationSet.h"
#include "Evaluate/Work.h"

namespace mlir::qgraph {

/// For each output.
using Losses = SmallVector<double, 1>;

/// What one level of a layer does, if no other layer is rounded.
struct Effect {
  Losses losses;
  /// The largest loss of the tensors between two blocks, on the way there.
  double peak = 0;
};

/// For each level of a layer, and for float. A level that was not worth a
/// probe has the effect of the one before.
using Sensitivity = SmallVector<Effect, 4>;

/// A probe runs the float model with one layer rounded, at one level.
struct Probing {
  func::FuncOp function;
  ArrayRef<TunableLayer> tunables;
  const Work &work;
  const OutputMetrics &metrics;
  int threads;
  /// A layer that perturbs its block by less has no wider level probed.
  double negligible = 0;
};

/// How many samples the probes may take, so that they cost about as much as a
/// calibration on `calibrated` samples, or a few seconds.
size_t countProbeSamples(ArrayRef<Layer> layers, const Work &work,
                         size_t calibrated);

/// One for each layer.
FailureOr<std::vector<Sensitivity>>
measureSensitivities(const Probing &probing, ArrayRef<Sample> samples);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_SENSITIVITY_H
