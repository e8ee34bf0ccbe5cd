//===- WeightMatrix.h - A layer's float weight and bias ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H
#define QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// A row for each output channel. A convolution's columns are [KH, KW, C /
/// groups]. Annotations are looked through, and stay.
struct WeightMatrix {
  /// Fails unless the layer is a matrix layer, and its weight finite.
  static std::optional<WeightMatrix> read(const Layer &layer);
  /// Makes these values the layer's weight.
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

/// A linear layer or a convolution, with a float constant as its weight.
bool isMatrixLayer(const Layer &layer);
/// Whether no other layer reads the weight, from which a changed copy would
/// part it.
bool ownsWeight(const Layer &layer);
/// A matrix layer that owns its weight, and is not annotated.
bool isRescalable(const Layer &layer);
/// Equal for layers that read the same channels of one tensor in one block.
using InputKey = std::tuple<Value, ArrayRef<int64_t>, Block *>;
InputKey getInputKey(const Layer &layer);

/// The annotation of a matrix layer's weight, if it has a plain spec whose rows
/// and columns are those of WeightMatrix.
AnnotateOp findWeightSite(const Layer &layer);

/// Empty for a layer without one. Fails unless it is a float constant.
std::optional<std::vector<float>> readBias(const Layer &layer);
/// The layer must have a bias, or be a linalg op.
void writeBias(const Layer &layer, const std::vector<float> &values);

/// Reports a matcher's mistake, or weights that are elided.
FailureOr<std::vector<Layer>> findLayersWithValues(ModuleOp module,
                                                   StringRef purpose);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H
