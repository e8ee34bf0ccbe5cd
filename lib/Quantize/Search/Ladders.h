//===- Ladders.h - The wider schemes that a layer may take ------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_LADDERS_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_LADDERS_H

#include "Evaluate/Switches.h"
#include "Evaluate/Work.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

struct Ladder {
  /// For each level of a switch, and for float.
  SmallVector<StringRef, 4> schemes;
  SmallVector<double, 4> costs;
  /// The first switch with the same packed weight, whose level this one takes.
  size_t leader = 0;
};

/// Adds the wider levels to each switch. Costs are in bits under a packed
/// scheme, and else in the time of a multiply-add of W8A8.
std::vector<Ladder> addWiderLevels(MutableArrayRef<Switch> switches,
                                   const Quantizer &quantizer,
                                   const Work &work);

/// Whether the default scheme has weights of fewer than 8 bits.
bool hasFewBits(MLIRContext *context, const Quantizer &quantizer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_LADDERS_H
