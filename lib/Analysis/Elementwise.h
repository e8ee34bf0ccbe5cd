//===- Elementwise.h - What an elementwise op computes ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_ELEMENTWISE_H
#define QGRAPH_LIB_ANALYSIS_ELEMENTWISE_H

#include "qgraph/Matching.h"

#include <cmath>

namespace mlir::qgraph {

/// The tensor of which `op` only widens each float, or null.
Value getWidened(Operation *op);

/// The two operands of an f32 sum of tensors that are not constant.
std::optional<std::array<OpOperand *, 2>> matchAdd(Operation *op);

struct Clamp {
  OpOperand *input;
  float low, high;
  /// What NaN becomes: a number under maxnumf, and under some selects.
  float ofNan = NAN;

  bool keepsNan() const { return std::isnan(ofNan); }
  /// This clamp followed by another, which turns NaN into `nextOfNan`.
  Clamp then(float nextLow, float nextHigh, float nextOfNan = NAN) const {
    return {input, std::clamp(low, nextLow, nextHigh),
            std::clamp(high, nextLow, nextHigh),
            keepsNan() ? nextOfNan : std::clamp(ofNan, nextLow, nextHigh)};
  }
};

/// Any f32 body of minimums, maximums and selects that computes one clamp.
std::optional<Clamp> matchClamp(Operation *op);

/// y = scale[c] * x + shift[c], with c row-major over the channel axes.
struct ChannelAffine {
  std::vector<double> scale, shift;
};

/// The function that the owner of `input` applies to it, if that is affine with
/// finite, constant coefficients that vary only along `channelAxes`.
std::optional<ChannelAffine> matchAffine(OpOperand &input,
                                         ArrayRef<int64_t> channelAxes);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_ELEMENTWISE_H
