//===- WeightMatrix.h - A layer's float weight, in canonical order -*- C++
//-*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H
#define QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// A row for each output channel. A convolution's columns are [KH, KW, C /
/// groups].
struct WeightMatrix {
  /// Fails unless the weight is finite, float, not empty, and read by no other
  /// layer, from which a changed copy would part it.
  static std::optional<WeightMatrix> read(const Layer &layer);
  /// Makes these values the layer's weight.
  void write(const Layer &layer) const;

  /// Calls `visit(value, output channel, input channel)` for each value.
  template <typename Visit>
  void forEach(Visit visit) {
    float *next = values.data();
    for (int64_t row = 0; row < rows; ++row) {
      int64_t first = row / (rows / groups) * groupChannels;
      for (int64_t tap = 0; tap < columns; tap += groupChannels)
        for (int64_t channel = 0; channel < groupChannels; ++channel)
          visit(*next++, row, first + channel);
    }
  }
  int64_t countInputChannels() const { return groups * groupChannels; }

  int64_t rows = 0, columns = 0, groups = 1, groupChannels = 0;
  std::vector<float> values;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_WEIGHTMATRIX_H
