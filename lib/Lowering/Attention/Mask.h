//===- Mask.h - The mask as the kernel of attention takes it ----*- C++ -*-===//
//
// A causal or windowed mask compares each key's position with a number for each
// query. Those numbers become the kernel's bounds, so that no tensor has a
// place for every query and key. Any other mask is a bias.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_ATTENTION_MASK_H
#define QGRAPH_LIB_LOWERING_ATTENTION_MASK_H

#include "Lowering/Attention/Scores.h"

namespace mlir::qgraph {

/// The operands and attributes of qkernel.attention that have these names.
struct KernelMask {
  SmallVector<Value, 2> biases;
  SmallVector<int32_t, 2> biasRepeats;
  Value bounds;
  int32_t boundsRepeats = 1;
  float hidden = -INFINITY;
};

/// Fails if the kernel cannot take the terms. It may then leave unused ops.
std::optional<KernelMask> buildMask(ImplicitLocOpBuilder &b,
                                    const Scores &scores);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_ATTENTION_MASK_H
