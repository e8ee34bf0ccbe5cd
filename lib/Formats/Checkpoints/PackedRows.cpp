//===- PackedRows.cpp - The rows of a packed matrix -----------------------===//

#include "Formats/Checkpoints/PackedRows.h"

#include "Formats/Tensors/ElementType.h"

namespace mlir::qgraph {

void keepRows(PackedMatrix &matrix, int64_t begin, int64_t count) {
  auto keep = [&](auto &values) {
    int64_t stride = values.size() / std::max<int64_t>(matrix.rows, 1);
    values.resize((begin + count) * stride);
    values.erase(values.begin(), values.begin() + begin * stride);
  };
  keep(matrix.codes);
  keep(matrix.scales);
  keep(matrix.zeroPoints);
  keep(matrix.bias);
  matrix.rows = count;
}

static void spellOutZeroPoints(PackedMatrix &matrix) {
  if (matrix.zeroPoints.empty() && !matrix.groupBits.empty())
    for (int64_t row = 0; row < matrix.rows; ++row)
      for (int32_t bits : matrix.groupBits)
        matrix.zeroPoints.push_back(1 << (bits - 1));
}

bool canJoin(const PackedMatrix &a, const PackedMatrix &b) {
  return a.groupBits == b.groupBits && a.groupSizes == b.groupSizes &&
         a.permutation == b.permutation && a.scaleType == b.scaleType &&
         a.input == b.input;
}

void appendRows(PackedMatrix &matrix, PackedMatrix more) {
  spellOutZeroPoints(matrix);
  spellOutZeroPoints(more);
  llvm::append_range(matrix.codes, more.codes);
  llvm::append_range(matrix.scales, more.scales);
  llvm::append_range(matrix.zeroPoints, more.zeroPoints);
  llvm::append_range(matrix.bias, more.bias);
  matrix.rows += more.rows;
}

bool operator==(const PackedMatrix &a, const PackedMatrix &b) {
  return canJoin(a, b) && a.rows == b.rows && a.codes == b.codes &&
         a.scales == b.scales && a.zeroPoints == b.zeroPoints &&
         a.bias == b.bias;
}

float getScale(const PackedMatrix &matrix, int64_t row, int64_t group) {
  ElementType type = ElementType::get(matrix.scaleType);
  int64_t slot = row * int64_t(matrix.groupBits.size()) + group;
  return float(type.load(&matrix.scales[slot * type.size]));
}

int getZeroPoint(const PackedMatrix &matrix, int64_t row, int64_t group) {
  if (matrix.zeroPoints.empty())
    return 1 << (matrix.groupBits[group] - 1);
  return matrix.zeroPoints[row * matrix.groupBits.size() + group];
}

std::vector<float> dequantizeRow(const PackedMatrix &matrix, int64_t row) {
  std::vector<float> values(matrix.columns);
  forEachCode(matrix, row,
              [&](int64_t column, int code, int zeroPoint, float scale) {
                values[column] = float(code - zeroPoint) * scale;
              });
  return values;
}

} // namespace mlir::qgraph
