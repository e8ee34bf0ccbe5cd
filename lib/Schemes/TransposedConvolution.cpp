//===- TransposedConvolution.cpp - A convolution of a spread input --------===//
//
// Spreading the input by s puts s - 1 zeros between its elements. Instead of
// multiplying those, each of the s phases of the output gets its own part of
// the kernel. The phases are output channels of one ordinary convolution, and
// are then interleaved. The sums are the same.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

namespace {
/// One spatial axis. Output o is phase (o + shift) % phases at position
/// (o + shift) / phases, and its tap t is the kernel's element
/// t * phases + phases - 1 - phase, before dilation.
struct PhaseAxis {
  int64_t phases, shift, taps, positions, padBefore, padAfter;
};
} // namespace

static PhaseAxis splitAxis(const Window &window, int axis, int64_t inputSize,
                           int64_t outputSize) {
  PhaseAxis split;
  int64_t s = split.phases = window.spread[axis];
  int64_t span = window.dilations[axis] * (window.kernel[axis] - 1) + 1;
  split.padBefore = window.padding[axis] / s;
  split.shift = s - 1 - window.padding[axis] % s;
  split.taps = llvm::divideCeilSigned(span, s);
  int64_t needed = llvm::divideCeilSigned(outputSize + split.shift, s);
  int64_t unpadded = inputSize + split.padBefore - (split.taps - 1);
  split.padAfter = std::max<int64_t>(needed - unpadded, 0);
  split.positions = unpadded + split.padAfter;
  return split;
}

/// Rearranges [G * n, KH, KW, C] into [G * phases * n, taps, taps, C].
template <typename T>
static void splitKernel(std::vector<T> &values, const Layer &layer,
                        ArrayRef<int64_t> shape, ArrayRef<PhaseAxis> axes) {
  if (values.empty())
    return;
  const Window &window = layer.window;
  int64_t perGroup = shape[0] / layer.groups, depth = shape[3];
  std::vector<T> split(shape[0] * axes[0].phases * axes[1].phases *
                       axes[0].taps * axes[1].taps * depth);
  for (int64_t row = 0; row < shape[0] * shape[1] * shape[2]; ++row) {
    int64_t channel = row / (shape[1] * shape[2]);
    int64_t offsets[] = {row / shape[2] % shape[1], row % shape[2]};
    int64_t block = channel / perGroup, tap = 0;
    for (int i : {0, 1}) {
      int64_t k = offsets[i] * window.dilations[i], s = axes[i].phases;
      block = block * s + s - 1 - k % s;
      tap = tap * axes[i].taps + k / s;
    }
    int64_t target =
        (block * perGroup + channel % perGroup) * axes[0].taps * axes[1].taps;
    std::copy_n(values.data() + row * depth, depth,
                split.data() + (target + tap) * depth);
  }
  values = std::move(split);
}

/// Repeats each group's values once a phase.
template <typename T>
static void repeatForPhases(std::vector<T> &values, int64_t groups,
                            int64_t phases) {
  std::vector<T> repeated;
  size_t perGroup = values.size() / groups;
  for (int64_t block = 0; block < groups * phases; ++block)
    llvm::append_range(
        repeated, ArrayRef(values).slice(block / phases * perGroup, perGroup));
  values = std::move(repeated);
}

Value buildTransposedConvolution(OpBuilder &builder, const Layer &layer,
                                 const KernelInput &input,
                                 KernelWeights weights) {
  Location loc = layer.anchor->getLoc();
  SmallVector<int64_t> result = getCanonicalResultShape(layer);
  PhaseAxis axes[2];
  Window window;
  for (int i : {0, 1}) {
    axes[i] =
        splitAxis(layer.window, i, getShape(input.data)[i + 1], result[i + 1]);
    window.padding[i] = axes[i].padBefore;
    window.padding[i + 2] = axes[i].padAfter;
  }
  auto [y, x] = axes;
  int64_t phases = y.phases * x.phases, groups = layer.groups;
  splitKernel(weights.values, layer, weights.shape, axes);
  splitKernel(weights.codes, layer, weights.shape, axes);
  repeatForPhases(weights.scales, groups, phases);
  repeatForPhases(weights.bias, groups, phases);
  repeatForPhases(weights.biasCodes, groups, phases);
  weights.shape = {result[3] * phases, y.taps, x.taps, weights.shape[3]};

  Value value =
      buildConvolution(builder, layer, input, weights, window,
                       {result[0], y.positions, x.positions, weights.shape[0]});
  value = fromCanonical(builder, value, {{0}, {1}, {3}, {5, 2, 4, 6}},
                        {result[0], y.positions, y.phases, x.positions,
                         x.phases, groups, result[3] / groups});
  value = toCanonical(builder, value, {{0}, {1, 2}, {3, 4}, {5, 6}});
  SmallVector<OpFoldResult> sizes =
      getAsIndexOpFoldResult(builder.getContext(), result);
  sizes[0] = tensor::getMixedSize(builder, loc, input.data, 0);
  return tensor::ExtractSliceOp::create(
      builder, loc, value,
      getAsIndexOpFoldResult(builder.getContext(), {0, y.shift, x.shift, 0}),
      sizes, getAsIndexOpFoldResult(builder.getContext(), {1, 1, 1, 1}));
}

} // namespace mlir::qgraph
