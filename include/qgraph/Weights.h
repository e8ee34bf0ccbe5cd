//===- Weights.h - Reading and changing a layer's weights -------*- C++ -*-===//

#ifndef QGRAPH_WEIGHTS_H
#define QGRAPH_WEIGHTS_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// A linear layer or a convolution, with a float constant as its weight.
bool isMatrixLayer(const Layer &layer);

/// A row for each output channel. A convolution's columns are [KH, KW, C /
/// groups]. Annotations are looked through, and stay.
struct WeightMatrix {
  /// Fails unless the layer is a matrix layer, and its weight finite.
  static std::optional<WeightMatrix> read(const Layer &layer);
  /// Makes these values the layer's weight. Other layers keep the old ones.
  void write(const Layer &layer) const;

  /// Calls `visit(value, output channel, input channel)` for each value of a
  /// row.
  template <typename Visit>
  void forEachIn(int64_t row, Visit visit) {
    float *next = &values[row * columns];
    int64_t first = row / (rows / groups) * groupChannels;
    for (int64_t tap = 0; tap < columns; tap += groupChannels)
      for (int64_t channel = 0; channel < groupChannels; ++channel)
        visit(*next++, row, first + channel);
  }
  template <typename Visit>
  void forEach(Visit visit) {
    for (int64_t row = 0; row < rows; ++row)
      forEachIn(row, visit);
  }
  int64_t countInputChannels() const { return groups * groupChannels; }

  int64_t rows = 0, columns = 0, groups = 1, groupChannels = 0;
  std::vector<float> values;
};

/// Empty for a layer without one. Fails unless it is a float constant.
std::optional<std::vector<float>> readBias(const Layer &layer);
/// The layer must have a bias already, unless it is a built-in linalg product.
void writeBias(const Layer &layer, const std::vector<float> &values);

/// A matrix layer that shares its weight with no other, and is not annotated.
bool isRescalable(const Layer &layer);

/// Rescalable layers between which a scale can move. For s > 0,
/// relu(y / s) = relu(y) / s, so the source may divide an output channel by s
/// if each reader multiplies its weights for that channel by s.
struct Chain {
  const Layer *source = nullptr;
  SmallVector<const Layer *> readers;
};

/// Each layer whose result reaches nothing but other layers with weights,
/// through ReLU, pools and views.
std::vector<Chain> findChains(ArrayRef<Layer> layers);

/// A scale for each channel of a chain. Without a source, the readers must read
/// one tensor, and a new op divides it.
struct Rescaling : Chain {
  std::vector<float> scales;
};

/// Moves the scales, and records them in the module, so that a report can still
/// compare each tensor with the float model's. The module's layers must be
/// found again afterwards.
void rescale(ModuleOp module, ArrayRef<Rescaling> rescalings);

} // namespace mlir::qgraph

#endif // QGRAPH_WEIGHTS_H
