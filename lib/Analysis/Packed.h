//===- Packed.h - Packed matrices in the IR ---------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_PACKED_H
#define QGRAPH_LIB_ANALYSIS_PACKED_H

#include "Analysis/Evaluator.h"
#include "Numerics/PackedMatrix.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The constants of `parts`, and the ops that give their rows, one part after
/// the other, as one f32 matrix.
Value createReconstruct(OpBuilder &builder, Location loc,
                        ArrayRef<PackedMatrix> parts, const Twine &name);

/// The packed matrices whose rows make up `matrix`, or none.
SmallVector<ReconstructOp> getPackedParts(Value matrix);
/// The same for a weight in its canonical form.
SmallVector<ReconstructOp> getPackedParts(const LayerOperand &weight);

/// Where the code of one column lies in each row.
struct PackedColumn {
  int32_t group = 0, bits = 0;
  /// Its number within the group, and where the group starts.
  int32_t index = 0;
  int64_t groupOffset = 0;
};

/// In the original order. Fails unless the permutation is a constant, and is
/// one.
std::optional<std::vector<PackedColumn>> findColumns(ReconstructOp op);

std::optional<Elements> evaluateReconstruct(ReconstructOp op);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_PACKED_H
