//===- Candidates.h - The wider schemes that a layer may take ---*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_CANDIDATES_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_CANDIDATES_H

#include "Evaluate/TunableLayers.h"
#include "Evaluate/Work.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

/// The schemes that one layer may take.
struct Candidates {
  int32_t getWidestLevel() const { return int32_t(schemes.size()) - 1; }

  /// By level. The last is float, unless a rule or the target forbids that.
  SmallVector<std::string, 4> schemes;
  SmallVector<double, 4> costs;
  /// The first layer with the same packed weight, whose level this one takes.
  size_t leader = 0;
};

/// Gives each layer a level for each wider form of the default scheme that the
/// target runs. Costs are in bits under a packed scheme, and else in the time
/// of a multiply-add of W8A8. There must be a layer.
std::vector<Candidates> addWiderLevels(MutableArrayRef<TunableLayer> tunables,
                                       const Quantizer &quantizer,
                                       const Work &work);

/// Whether the default scheme has weights of fewer than 8 bits.
bool hasFewBits(MLIRContext *context, const Quantizer &quantizer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_CANDIDATES_H
