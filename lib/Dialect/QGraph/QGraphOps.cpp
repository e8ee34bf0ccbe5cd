//===- QGraphOps.cpp - Verifiers of the qgraph ops ------------------------===//

#include "Dialect/Common.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qgraph/Dialect/QGraph.h"
#include "llvm/ADT/SmallSet.h"

using namespace mlir;
using namespace mlir::qgraph;

/// Upstream's short form of an f32 array keeps seven digits, which is too few.
static void printRange(OpAsmPrinter &printer, Operation *,
                       DenseF32ArrayAttr range) {
  printer << "[";
  llvm::interleaveComma(range.asArrayRef(), printer, [&](float bound) {
    printer.printFloat(APFloat(bound));
  });
  printer << "]";
}

static ParseResult parseRange(OpAsmParser &parser, DenseF32ArrayAttr &range) {
  SmallVector<float, 2> bounds;
  if (parser.parseCommaSeparatedList(
          AsmParser::Delimiter::Square, [&]() -> ParseResult {
            APFloat bound(0.0F);
            if (parser.parseFloat(APFloat::IEEEsingle(), bound))
              return failure();
            bool losesInfo = false;
            bound.convert(APFloat::IEEEsingle(), APFloat::rmNearestTiesToEven,
                          &losesInfo);
            bounds.push_back(bound.convertToFloat());
            return success();
          }))
    return failure();
  range = parser.getBuilder().getDenseF32ArrayAttr(bounds);
  return success();
}

#define GET_OP_CLASSES
#include "qgraph/Dialect/QGraphOps.cpp.inc"

static LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> axes) {
  int64_t rank = getTensorType(op->getOperand(0)).getRank();
  llvm::SmallSet<int64_t, 4> seen;
  for (int64_t axis : axes)
    if (axis < 0 || axis >= rank || !seen.insert(axis).second)
      return op->emitOpError() << "expected distinct axes in [0, " << rank
                               << "), but got [" << axes << "]";
  return success();
}

/// Checks that `parameter` has one element for each index of `axes`.
static LogicalResult verifyParameterShape(Operation *op, Value parameter,
                                          StringRef role,
                                          ArrayRef<int64_t> axes) {
  SmallVector<int64_t> expected;
  for (int64_t axis : axes)
    expected.push_back(getShape(op->getOperand(0))[axis]);
  return expectShape(op, parameter, role, expected);
}

/// The rules that quantize and dequantize share.
template <typename OpT>
static LogicalResult verifyConversion(OpT op, int64_t min, int64_t max) {
  if (getShape(op.getInput()) != getShape(op.getResult()))
    return op.emitOpError("expected the result to have the input's shape");
  if (failed(verifyAxes(op, op.getAxes())) ||
      failed(verifyParameterShape(op, op.getScale(), "scale", op.getAxes())) ||
      failed(verifyParameterShape(op, op.getZeroPoint(), "zero point",
                                  op.getAxes())))
    return failure();

  auto emitError = [&] { return op.emitOpError(); };
  DenseElementsAttr values;
  if (matchPattern(op.getScale(), m_Constant(&values)))
    for (float scale : values.getValues<float>())
      if (failed(verifyScale(emitError, scale)))
        return failure();
  if (op.getZeroPoint() && matchPattern(op.getZeroPoint(), m_Constant(&values)))
    for (int32_t zeroPoint : values.getValues<int32_t>())
      if (failed(verifyZeroPoint(emitError, zeroPoint, min, max)))
        return failure();
  return success();
}

LogicalResult AnnotateOp::verify() {
  if (failed(verifyAxes(*this, getAxes())))
    return failure();
  auto spec = dyn_cast<SpecAttr>(getSpec());
  bool takesAxes = spec ? spec.getGranularity() != Granularity::Tensor
                        : isa<DerivedSpecAttr, KeepFloatAttr>(getSpec());
  if (!takesAxes && !getAxes().empty())
    return emitOpError(
        "expected no axes with a per-tensor spec; remove the `axes` clause");
  std::optional<ArrayRef<float>> range = getRange();
  if (range &&
      (range->size() != 2 || !std::isfinite(range->front()) ||
       !std::isfinite(range->back()) || range->front() > range->back()))
    return emitOpError() << "expected a finite range [low, high], but got ["
                         << *range << "]";
  return success();
}

LogicalResult QuantizeOp::verify() {
  auto emitError = [&] { return emitOpError(); };
  unsigned bits = getType().getElementTypeBitWidth();
  if (failed(verifyRange(emitError, getMin(), getMax(), bits)) ||
      (!getZeroPoint() &&
       failed(verifyZeroPoint(emitError, 0, getMin(), getMax()))))
    return failure();
  return verifyConversion(*this, getMin(), getMax());
}

LogicalResult DequantizeOp::verify() {
  unsigned bits = getInput().getType().getElementTypeBitWidth();
  if (getIsUnsigned())
    return verifyConversion(*this, 0,
                            static_cast<int64_t>(llvm::maxUIntN(bits)));
  return verifyConversion(*this, llvm::minIntN(bits), llvm::maxIntN(bits));
}

LogicalResult ReconstructOp::verify() {
  ArrayRef<int32_t> widths = getGroupBits(), sizes = getGroupSizes();
  if (!getType().hasStaticShape() || widths.size() != sizes.size())
    return emitOpError(
        "expected a static shape, and bits and a size for each group");
  int64_t rows = getShape(*this)[0], columns = 0, bytes = 0;
  for (auto [bits, size] : llvm::zip_equal(widths, sizes)) {
    if (bits < 1 || bits > 8 || size < 1)
      return emitOpError()
             << "expected groups of 1 to 8 bits and a positive size, but got "
             << bits << " bits and size " << size;
    columns += size;
    bytes += llvm::divideCeilSigned(int64_t(bits) * size, 8);
  }
  if (columns != getShape(*this)[1])
    return emitOpError() << "expected the groups to hold " << getShape(*this)[1]
                         << " columns, but they hold " << columns;
  auto expect = [&](Value tensor, StringRef role,
                    ArrayRef<int64_t> shape) -> LogicalResult {
    if (!tensor || getShape(tensor) == shape)
      return success();
    return emitOpError() << "expected " << role << " of type "
                         << getTensorType(tensor).clone(shape) << ", but got "
                         << tensor.getType();
  };
  auto groups = static_cast<int64_t>(sizes.size());
  return failure(
      failed(expect(getCodes(), "codes", {rows, bytes})) ||
      failed(expect(getScales(), "scales", {rows, groups})) ||
      failed(expect(getZeroPoints(), "zero points", {rows, groups})) ||
      failed(expect(getPermutation(), "a permutation", columns)));
}

LogicalResult DynamicScaleOp::verify() {
  if (!isValidScale(getDivisor().convertToFloat()))
    return emitOpError("expected a normal, positive divisor");
  if (failed(verifyAxes(*this, getAxes())))
    return failure();
  return verifyParameterShape(*this, getResult(), "result", getAxes());
}

LogicalResult WeightQuantizeOp::verify() {
  if (getAlgorithm() != "weight_only_int8")
    return emitOpError() << "algorithm '" << escapeControls(getAlgorithm())
                         << "' is unimplemented; expected 'weight_only_int8'";
  if (auto groupSize = static_cast<int64_t>(getGroupSize()); groupSize != -1)
    return emitOpError() << "group size " << groupSize
                         << " is unimplemented; expected -1, a scale a column";
  ArrayRef<int64_t> shape = getShape(getWeight());
  if (getShape(getCodes()) != shape || getShape(getScales())[0] != shape[1])
    return emitOpError() << "expected results of types "
                         << getCodes().getType().clone(shape) << " and "
                         << getScales().getType().clone(shape.back());
  return success();
}

LogicalResult
WeightQuantizeOp::reifyResultShapes(OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
  auto sizes = tensor::getMixedSizes(builder, getLoc(), getWeight());
  shapes = {sizes, {sizes.back()}};
  return success();
}

RankedTensorType qgraph::getEncodedRowsType(RankedTensorType rows,
                                            unsigned bits) {
  Builder builder(rows.getContext());
  if (bits == 16)
    return rows.clone(builder.getF16Type());
  SmallVector<int64_t> shape(rows.getShape());
  shape.back() = shape.back() / (8 / bits) + kRowScaleBytes;
  return rows.clone(shape, builder.getI8Type());
}

static LogicalResult verifyEncodedRows(Operation *op, RankedTensorType rows,
                                       Type encoded, unsigned bits,
                                       DenseF32ArrayAttr center) {
  if (bits != 4 && bits != 8 && bits != 16)
    return op->emitOpError("expected 4, 8 or 16 bits, but got ") << bits;
  int64_t width = rows.getRank() == 0 ? 0 : rows.getShape().back();
  if (width <= 0 || width > INT32_MAX || (bits != 16 && width % 2 != 0))
    return op->emitOpError("expected rows of a static size, which is even for "
                           "codes, but got ")
           << rows;
  int64_t heads = rows.getRank() < 3 ? 0 : rows.getShape().end()[-3];
  if (center && (bits == 16 || heads <= 0 || center.size() != heads * width))
    return op->emitOpError(
               "expected a center only for codes, with a number for "
               "each head and column of ")
           << rows;
  if (Type expected = getEncodedRowsType(rows, bits); encoded != expected)
    return op->emitOpError("expected the encoded rows to be ")
           << expected << ", but got " << encoded;
  return success();
}

LogicalResult EncodeRowsOp::verify() {
  return verifyEncodedRows(*this, getInput().getType(), getType(), getBits(),
                           getCenterAttr());
}

LogicalResult DecodeRowsOp::verify() {
  return verifyEncodedRows(*this, getType(), getInput().getType(), getBits(),
                           getCenterAttr());
}

/// The result has as many rows as the input.
static LogicalResult reifyRows(OpBuilder &builder, Operation *op,
                               ReifiedRankedShapedTypeDims &shapes) {
  shapes = {tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(0))};
  shapes[0].back() = builder.getIndexAttr(getShape(op->getResult(0)).back());
  return success();
}

LogicalResult
EncodeRowsOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, shapes);
}

LogicalResult
DecodeRowsOp::reifyResultShapes(OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes) {
  return reifyRows(builder, *this, shapes);
}
