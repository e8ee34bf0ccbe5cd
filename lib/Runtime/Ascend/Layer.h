//===- Layer.h - A layer with weights on an Ascend device -------*- C++ -*-===//

#ifndef QRT_ASCEND_LAYER_H
#define QRT_ASCEND_LAYER_H

#include "Ascend/Queue.h"
#include "Common/PackedChecks.h"
#include "qrt/ascend.h"

#include <cmath>

namespace qrt::ascend {

/// The most that CANN's products take along K or N.
constexpr int64_t kLargestExtent = 65535;
/// A larger layer is split into tiles of this, which keeps them aligned.
constexpr int64_t kTileExtent = kLargestExtent / 256 * 256;

/// Gives body(range) for the pieces of [0, count), which have at most `step`.
template <typename Body>
void forEachTile(int64_t count, int64_t step, Body body) {
  for (int64_t begin = 0; begin < count; begin += step)
    body(Range{begin, std::min(begin + step, count)});
}

/// The least power of two in units of which `bound` is below 2^15. A result
/// that `bound` limits then fits f16, even after rounding errors.
inline double halfUnit(double bound) {
  int exponent = 0;
  std::frexp(bound, &exponent);
  return std::ldexp(1.0, exponent - 15);
}

struct Layer : PreparedLayer {
  // What Common/EntryPoints.inc calls.
  qrt_status prepare(Context &context, const DenseSource &source);
  qrt_status prepare(Context &context, const PackedSource &source);
  qrt_status runLinear(Context &context, const LayerCall &call) const;
  qrt_status runConv2d(Context &context, const LayerCall &call) const;
  qrt_status runPacked(Context &context, const LayerCall &call) const;

  int64_t columns() const { return spec.outputChannels; }
  /// One of the buffers with a value for each column, or an absent view.
  View perColumn(const DeviceBuffer &buffer, Type type) const {
    return buffer.data() ? View(buffer, type, {columns()}) : View();
  }
  /// Whether the weights of a linear layer are one i8 matrix [N, K], whose sums
  /// fit int32.
  bool isOneProduct() const {
    return spec.kind == LayerSpec::Kind::Linear && copies == 1 && depth > 0 &&
           std::max(depth, columns()) <= kTileExtent && sumType == Type::I32;
  }

  /// Linear: tiles [n, k], along K first. Convolution: [N, depth, 1, KH, KW].
  /// Packed: panels [depth, n].
  DeviceBuffer weights;
  /// The input channels that CANN sees.
  int64_t depth = 0;
  /// f32 [N]: the real value of one unit of the product.
  DeviceBuffer multipliers;
  /// Convolution: f32 [N]. Packed: f16 panels [groups, n]. They bring the
  /// product into the range of f16, and `multipliers` undo that.
  DeviceBuffer scales;

  // Linear layers and convolutions only.
  /// An i16 weight is the sum of this many i8 ones, and the input is repeated.
  int64_t copies = 1;
  /// The i32 bias less zero point * sum(w). Linear: `sumType` [N], unless all
  /// are 0. Convolution: f32 [N], times `scales`.
  DeviceBuffer corrections;
  Type sumType = Type::I32;
  /// Optional f32 [N].
  DeviceBuffer bias;

  // Packed layers only.
  Type codeType = Type::I8;
  /// The size of every group but the last, or 0 if there is one.
  int64_t groupSize = 0;
  /// Optional, like `scales`: what CANN adds to the codes.
  DeviceBuffer offsets;
  /// Optional i32 [depth]: the input column of each position, or K for a zero.
  DeviceBuffer gather;
};

/// The arrays of a layer's call, as matrices. All but the ends are optional.
struct Operands {
  Operands rows(Range range) const {
    return {input.slice(0, range), rowScales.slice(0, range),
            residual.slice(0, range), output.slice(0, range)};
  }

  View input, rowScales, residual, output;
};

inline Operands makeOperands(const LayerCall &call, int64_t rows) {
  return {View(call.input, {rows, call.spec.inputChannels}),
          View(call.rowScales, {rows, 1}),
          View(call.residual, {rows, call.spec.outputChannels}),
          View(call.output, {rows, call.spec.outputChannels})};
}

/// The f32 matrix in which a call's results are finished.
View placeResults(Queue &queue, const Operands &operands);
/// Takes `y` from there through the optional bias and the epilogue.
void finish(Queue &queue, const LayerSpec &spec, const View &y,
            const View &bias, const Operands &operands);
/// The same from the `sums` of a linear layer or a convolution.
void finishSums(Queue &queue, const Layer &layer, const View &sums,
                const Operands &operands);

// These need an output that is not empty.
void queueLinear(Queue &queue, const Layer &layer, const Operands &operands);
void queuePacked(Queue &queue, const Layer &layer, const LayerSpec &spec,
                 const View &bias, const Operands &operands);

/// QRT_UNSUPPORTED unless the input has this type.
qrt_status requireInput(Context &context, const LayerSpec &spec,
                        qrt_dtype dtype);

} // namespace qrt::ascend

#endif // QRT_ASCEND_LAYER_H
