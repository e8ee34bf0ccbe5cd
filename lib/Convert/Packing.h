//===- Packing.h - Grids and codes of a packed matrix -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_PACKING_H
#define QGRAPH_LIB_CONVERT_PACKING_H

#include "Convert/GroupedWeight.h"
#include "Numerics/Grid.h"
#include "Numerics/PackedMatrix.h"

#include <map>

namespace mlir::qgraph {

/// A packed matrix in the making. A position counts columns in stored order.
class Packing {
public:
  /// Chooses each group's grid, and reports values that none covers.
  /// `importance` weighs each position's error, if the spec clips.
  static FailureOr<Packing> plan(const GroupedWeight &weight,
                                 ArrayRef<float> importance = {},
                                 ArrayRef<int32_t> permutation = {});

  Grid getGrid(int64_t row, int64_t position) const {
    int64_t group = position / groupSize, slot = row * countGroups() + group;
    return {scales[slot], zeroPoints[slot], formats[group]};
  }
  /// Once for each position.
  void setCode(int64_t row, int64_t position, float code);
  /// Sets the row's codes, and then fits its scales to them.
  void roundRowToNearest(const GroupedWeight &weight, int64_t row);
  PackedMatrix finish() &&;

private:
  int64_t countGroups() const { return int64_t(packed.groupSizes.size()); }
  LogicalResult cutIntoGroups(const GroupedWeight &weight);
  std::vector<float> readRow(const GroupedWeight &weight, int64_t row) const;

  PackedMatrix packed;
  /// The format of each group, and its parameters in each row.
  std::vector<NumberFormat> formats;
  std::vector<float> scales, zeroPoints;
  /// The byte of a row at which each group starts, and the row's length.
  std::vector<int64_t> offsets;
  int64_t groupSize = 1;
  bool symmetric = false;
};

FailureOr<PackedMatrix> roundToNearest(const GroupedWeight &weight);

class WeightPacker {
public:
  /// The value that replaces `op`, whose spec has groups. Weights that are one
  /// matrix under one spec, such as an embedding and its head, are packed once.
  FailureOr<Value> pack(AnnotateOp op);
  /// The same, with codes that are already chosen.
  Value place(const GroupedWeight &weight, const PackedMatrix &matrix);

private:
  /// By a hash of their contents.
  std::map<std::pair<uint64_t, uint64_t>, ReconstructOp> packed;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_PACKING_H
