//===- Packed.cpp - Packed matrices in the IR -----------------------------===//

#include "Analysis/Packed.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

static Value createPart(OpBuilder &builder, Location loc,
                        const PackedMatrix &matrix, const Twine &name) {
  int64_t rows = matrix.rows, groups = int64_t(matrix.groupBits.size());
  Type scaleType = matrix.scaleType == QRT_F16    ? Type(builder.getF16Type())
                   : matrix.scaleType == QRT_BF16 ? Type(builder.getBF16Type())
                                                  : Type(builder.getF32Type());
  Value codes = createConstant(
      builder, loc, {rows, getRowBytes(matrix.groupBits, matrix.groupSizes)},
      matrix.codes, name + ".codes");
  Value scales = createConstant(
      builder, loc, RankedTensorType::get({rows, groups}, scaleType),
      matrix.scales, name + ".scales");
  Value zeroPoints, permutation;
  if (!matrix.zeroPoints.empty())
    zeroPoints = createConstant(builder, loc, {rows, groups}, matrix.zeroPoints,
                                name + ".zero_points");
  if (!matrix.permutation.empty())
    permutation = createConstant(builder, loc, {matrix.columns},
                                 matrix.permutation, name + ".permutation");
  return ReconstructOp::create(
      builder, loc,
      RankedTensorType::get({rows, matrix.columns}, builder.getF32Type()),
      codes, scales, zeroPoints, permutation, matrix.groupBits,
      matrix.groupSizes);
}

Value createReconstruct(OpBuilder &builder, Location loc,
                        ArrayRef<PackedMatrix> parts, const Twine &name) {
  SmallVector<Value> matrices;
  for (const PackedMatrix &part : parts)
    matrices.push_back(createPart(builder, loc, part, name));
  return builder.createOrFold<tensor::ConcatOp>(loc, /*dim=*/0, matrices);
}

SmallVector<ReconstructOp> getPackedParts(Value matrix) {
  auto concat = matrix.getDefiningOp<tensor::ConcatOp>();
  bool stacksRows = concat && concat.getDim() == 0;
  SmallVector<ReconstructOp> parts;
  for (Value part : stacksRows ? concat.getInputs() : ValueRange(matrix))
    if (!parts.emplace_back(part.getDefiningOp<ReconstructOp>()))
      return {};
  return parts;
}

SmallVector<ReconstructOp> getPackedParts(const LayerOperand &weight) {
  ViewChain chain = traceViews(weight.get());
  if (chain.view.offset != 0 ||
      ArrayRef(getCanonicalShape(chain.view.shape, weight.layout)) !=
          getShape(chain.root))
    return {};
  SmallVector<int64_t> axes = flatten(weight.layout);
  StridedView rowMajor = getViewAlong(chain.view.shape, axes);
  for (int64_t axis : axes)
    if (chain.view.shape[axis] > 1 &&
        chain.view.strides[axis] != rowMajor.strides[axis])
      return {};
  return getPackedParts(chain.root);
}

std::optional<std::vector<PackedColumn>> findColumns(ReconstructOp op) {
  std::optional<Elements> permutation;
  if (op.getPermutation() && !(permutation = evaluate(op.getPermutation())))
    return std::nullopt;
  std::vector<PackedColumn> columns(getShape(op)[1]);
  int64_t position = 0, offset = 0;
  for (auto [group, bits, size] :
       llvm::enumerate(op.getGroupBits(), op.getGroupSizes())) {
    for (int32_t index = 0; index < size; ++index, ++position) {
      auto column =
          size_t(permutation ? int64_t((*permutation)[position]) : position);
      if (column >= columns.size() || columns[column].bits != 0)
        return std::nullopt;
      columns[column] = {int32_t(group), bits, index, offset};
    }
    offset += getGroupBytes(bits, size);
  }
  return columns;
}

std::optional<Elements> evaluateReconstruct(ReconstructOp op) {
  std::optional<std::vector<PackedColumn>> columns = findColumns(op);
  std::optional<StridedConstant> codes = readConstant(op.getCodes());
  std::optional<Elements> scales = evaluate(op.getScales()), zeroPoints;
  if (!columns || !codes || !scales ||
      (op.getZeroPoints() && !(zeroPoints = evaluate(op.getZeroPoints()))))
    return std::nullopt;
  std::vector<int8_t> bytes = codes->gatherAll<int8_t>();
  std::vector<double> values;
  for (int64_t row : llvm::seq(getShape(op)[0])) {
    const auto *start =
        reinterpret_cast<const uint8_t *>(bytes.data()) + row * codes->shape[1];
    for (const PackedColumn &column : *columns) {
      int64_t slot = row * int64_t(op.getGroupBits().size()) + column.group;
      int zeroPoint =
          zeroPoints ? int((*zeroPoints)[slot]) & 0xff : 1 << (column.bits - 1);
      int code =
          int(readCode(start + column.groupOffset, column.index, column.bits));
      values.push_back(float(code - zeroPoint) * float((*scales)[slot]));
    }
  }
  return Elements(std::move(values));
}

} // namespace mlir::qgraph
