//===- PackedRows.h - The rows of a packed matrix ---------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDROWS_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDROWS_H

#include "Numerics/PackedMatrix.h"

namespace mlir::qgraph {

void keepRows(PackedMatrix &matrix, int64_t begin, int64_t count);

/// Whether both have the same groups, permutation, type of scales and input.
bool canJoin(const PackedMatrix &a, const PackedMatrix &b);
/// For matrices that can join. The result has zero points.
void appendRows(PackedMatrix &matrix, PackedMatrix more);

bool operator==(const PackedMatrix &a, const PackedMatrix &b);

float getScale(const PackedMatrix &matrix, int64_t row, int64_t group);
int getZeroPoint(const PackedMatrix &matrix, int64_t row, int64_t group);

/// Calls `visit(column, code, zeroPoint, scale)` for each element of a row.
template <typename Visit>
void forEachCode(const PackedMatrix &matrix, int64_t row, Visit &&visit) {
  const uint8_t *codes = matrix.codes.data() +
                         row * getRowBytes(matrix.groupBits, matrix.groupSizes);
  const int32_t *order =
      matrix.permutation.empty() ? nullptr : matrix.permutation.data();
  int64_t position = 0;
  for (int64_t group = 0; group < int64_t(matrix.groupBits.size()); ++group) {
    int bits = matrix.groupBits[group], size = matrix.groupSizes[group];
    int zeroPoint = getZeroPoint(matrix, row, group);
    float scale = getScale(matrix, row, group);
    for (int index = 0; index < size; ++index, ++position)
      visit(order ? order[position] : position,
            int(readCode(codes, index, bits)), zeroPoint, scale);
    codes += getGroupBytes(bits, size);
  }
}

std::vector<float> dequantizeRow(const PackedMatrix &matrix, int64_t row);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDROWS_H
