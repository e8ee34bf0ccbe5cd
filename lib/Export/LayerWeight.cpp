//===- LayerWeight.cpp - A layer's codes and scales in Q/DQ form ----------===//

#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Analysis/Packed.h"
#include "Annotate/Annotations.h"
#include "Dialect/Common.h"
#include "Export/Export.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "Formats/Checkpoints/Repacking.h"
#include "Numerics/NumberFormat.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

bool hasQuantizedWeight(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  return weight && isDequantized(weight->get());
}

SmallVector<int64_t> getWeightShape(const Layer &layer) {
  return getCanonicalShape(*layer.find(OperandRole::Weight));
}

static llvm::Error makeLayoutError() {
  return llvm::createStringError("its weight is neither a packed matrix nor "
                                 "int8 with a scale for each output");
}

static llvm::Error setScales(PackedMatrix &matrix, ArrayRef<float> scales,
                             Type type) {
  matrix.scaleType = getRuntimeType(type);
  matrix.scales.resize(scales.size() * getElementSize(matrix.scaleType));
  return convertElements(ElementType::get(QRT_F32),
                         reinterpret_cast<const char *>(scales.data()),
                         ElementType::get(matrix.scaleType),
                         matrix.scales.data(), int64_t(scales.size()));
}

template <typename T>
static std::vector<T> readRows(Value constant, int64_t begin, int64_t count) {
  StridedConstant rows = requireConstant(constant);
  rows.offset += begin * rows.strides[0];
  rows.shape[0] = count;
  return rows.gatherAll<T>();
}

static std::vector<uint8_t> readBytes(Value constant, int64_t begin,
                                      int64_t count) {
  std::vector<int16_t> values = readRows<int16_t>(constant, begin, count);
  return {values.begin(), values.end()};
}

static llvm::Expected<PackedMatrix> readPart(ReconstructOp op, int64_t begin,
                                             int64_t count) {
  if (!llvm::all_of(op->getOperands(), readConstant) || !findColumns(op))
    return makeLayoutError();
  PackedMatrix matrix;
  matrix.rows = count;
  matrix.columns = getShape(op)[1];
  matrix.groupBits = op.getGroupBits().vec();
  matrix.groupSizes = op.getGroupSizes().vec();
  matrix.codes = readBytes(op.getCodes(), begin, count);
  if (op.getZeroPoints())
    matrix.zeroPoints = readBytes(op.getZeroPoints(), begin, count);
  if (op.getPermutation())
    matrix.permutation =
        readRows<int32_t>(op.getPermutation(), 0, matrix.columns);
  if (llvm::Error error =
          setScales(matrix, readRows<float>(op.getScales(), begin, count),
                    op.getScales().getType().getElementType()))
    return error;
  return matrix;
}

static llvm::Expected<PackedMatrix> readPacked(ArrayRef<ReconstructOp> parts,
                                               int64_t begin, int64_t count) {
  std::optional<PackedMatrix> whole;
  for (ReconstructOp part : parts) {
    int64_t rows = getShape(part)[0];
    int64_t first = std::max<int64_t>(begin, 0),
            end = std::min(begin + count, rows);
    begin -= rows;
    if (first >= end)
      continue;
    llvm::Expected<PackedMatrix> matrix = readPart(part, first, end - first);
    if (!matrix)
      return matrix;
    if (!whole)
      whole = std::move(*matrix);
    else if (canJoin(*whole, *matrix))
      appendRows(*whole, std::move(*matrix));
    else
      return llvm::createStringError(
          "its parts differ in their groups or permutations, but the source "
          "has one tensor for them");
  }
  if (!whole)
    return llvm::createStringError("its weight is empty");
  return std::move(*whole);
}

/// One row of a constant whose rows run along `axes`.
static StridedConstant selectRow(StridedConstant constant,
                                 ArrayRef<int64_t> axes, int64_t row) {
  for (int64_t axis : llvm::reverse(axes)) {
    constant.offset += row % constant.shape[axis] * constant.strides[axis];
    row /= constant.shape[axis];
  }
  return constant;
}

/// A matrix of 8 bits with one group.
static llvm::Expected<PackedMatrix> readInt8(const LayerOperand &weight,
                                             int64_t columns, int64_t begin,
                                             int64_t count) {
  std::optional<QuantizedConstant> constant =
      readQuantizedConstant(weight.get());
  ArrayRef<int64_t> rowAxes = weight.layout.front();
  if (!constant ||
      !constant->op.getInput().getType().getElementType().isInteger(8) ||
      !constant->scales.variesOnlyAlong(rowAxes) ||
      !constant->zeroPoints.variesOnlyAlong(rowAxes))
    return makeLayoutError();
  int offset = constant->op.getIsUnsigned() ? 0 : 128;
  PackedMatrix matrix;
  matrix.rows = count;
  matrix.columns = columns;
  matrix.groupBits = {8};
  matrix.groupSizes = {int32_t(columns)};
  matrix.codes.reserve(count * columns);
  std::vector<float> scales;
  for (int64_t row : llvm::seq(begin, begin + count)) {
    for (int code : selectRow(constant->codes, rowAxes, row)
                        .gather<int>(weight.layout.back()))
      matrix.codes.push_back(uint8_t(code + offset));
    scales.push_back(
        selectRow(constant->scales, rowAxes, row).gather<float>({}).front());
    int zeroPoint =
        selectRow(constant->zeroPoints, rowAxes, row).gather<int>({}).front();
    if (zeroPoint < -offset || zeroPoint > 255 - offset)
      return makeLayoutError();
    matrix.zeroPoints.push_back(uint8_t(zeroPoint + offset));
  }
  if (llvm::Error error = setScales(
          matrix, scales, constant->op.getScale().getType().getElementType()))
    return error;
  return matrix;
}

llvm::Expected<PackedMatrix> readWeightRows(const Layer &layer, int64_t begin,
                                            int64_t count) {
  const LayerOperand &weight = *layer.find(OperandRole::Weight);
  SmallVector<ReconstructOp> parts = getPackedParts(weight);
  llvm::Expected<PackedMatrix> matrix =
      parts.empty()
          ? readInt8(weight, getWeightShape(layer).back(), begin, count)
          : readPacked(parts, begin, count);
  if (matrix)
    dropDefaults(*matrix);
  return matrix;
}

/// Whether the layer's function, or its module if it is outside any function,
/// quantizes a tensor to 8 bits.
static bool isInInt8Model(const Layer &layer) {
  Operation *model =
      layer.anchor->getParentWithTrait<OpTrait::IsIsolatedFromAbove>();
  return containsOp(model, [](Operation *op) {
    auto quantize = dyn_cast<QuantizeOp>(op);
    return quantize && quantize.getType().getElementTypeBitWidth() == 8;
  });
}

llvm::Expected<InputQuantization> getInputQuantization(const Layer &layer) {
  const LayerOperand *input = layer.find(OperandRole::Activation);
  auto dequantize =
      input ? input->get().getDefiningOp<DequantizeOp>() : nullptr;
  if (!dequantize)
    return InputQuantization();
  if (getPerTokenSource(*input))
    return InputQuantization{InputRounding::PerToken};
  qkernel::EncodingAttr encoding = getEncoding(dequantize);
  // The format has no 16-bit integers, and floats serve such a layer as well.
  if (encoding && encoding.getBits() == 16 && isInInt8Model(layer))
    return InputQuantization();
  if (!encoding || encoding.getBits() != 8)
    return llvm::createStringError("its input is neither float nor int8 with a "
                                   "scale for the tensor or for each token");
  auto zeroPoint =
      int8_t(encoding.getZeroPoint() - (dequantize.getIsUnsigned() ? 128 : 0));
  // An asymmetric range may have a zero point of 0 by chance.
  auto quantize = dequantize.getInput().getDefiningOp<QuantizeOp>();
  bool isSymmetric =
      zeroPoint == 0 && quantize && NumberFormat::get(quantize).isBalanced();
  return InputQuantization{InputRounding::Static, isSymmetric,
                           encoding.getScaleValue(), zeroPoint};
}

} // namespace mlir::qgraph
