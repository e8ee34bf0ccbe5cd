//===- GroupedWeight.h - A constant under a spec with groups ----*- C++ -*-===//

#ifndef QGRAPH_LIB_CONVERT_GROUPEDWEIGHT_H
#define QGRAPH_LIB_CONVERT_GROUPEDWEIGHT_H

#include "Analysis/Evaluator.h"
#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// The constant as a matrix with a row for each channel, read in place.
struct GroupedWeight {
  /// Reports a constant that is missing or has no static shape.
  static FailureOr<GroupedWeight> read(AnnotateOp op);

  SpecAttr getSpec() const { return cast<SpecAttr>(AnnotateOp(op).getSpec()); }
  int64_t countRows() const { return int64_t(rowOffsets.size()); }
  int64_t countColumns() const { return int64_t(columnOffsets.size()); }
  float get(int64_t row, int64_t column) const {
    return float(elements[rowOffsets[row] + columnOffsets[column]]);
  }
  /// As for an embedding and the head that is tied to it.
  bool isSameMatrix(const GroupedWeight &other) const;
  /// Gives `matrix` the shape of the annotated value.
  Value arrange(OpBuilder &builder, Value matrix) const;

  AnnotateOp op;
  Elements elements;
  std::vector<int64_t> rowOffsets, columnOffsets;
  SmallVector<int64_t> storedAxes;
  /// Of the rows and the columns, among the stored axes.
  Layout layout;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CONVERT_GROUPEDWEIGHT_H
