//===- ExpandCodedRows.cpp - The rows of a quantized cache ----------------===//

#include "Analysis/Builders.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ElementMap.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Lowering/Reference/ScalarCode.h"

namespace mlir::qgraph {

namespace {
/// One element of a tensor of rows that is being built.
struct RowPosition {
  Value index(int64_t value) const {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value i32(int64_t value) const {
    return arith::ConstantIntOp::create(b, value, 32);
  }
  /// An element of this row in another tensor.
  Value read(Value rows, Value at) const {
    SmallVector<Value> indices(row);
    indices.push_back(at);
    return tensor::ExtractOp::create(b, rows, indices);
  }
  Value readCode(Value rows, Value at) const {
    return arith::ExtSIOp::create(b, b.getI32Type(), read(rows, at));
  }

  ImplicitLocOpBuilder &b;
  ArrayRef<Value> row;
  Value column;
};
} // namespace

/// A tensor with as many rows as `like`, of `width` elements each.
static Value buildRowsLike(ImplicitLocOpBuilder &b, Value like, int64_t width,
                           Type element,
                           function_ref<Value(const RowPosition &)> body) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), like);
  sizes.back() = b.getIndexAttr(width);
  return createMap(
      b, sizes, element, {}, {}, [&](ImplicitLocOpBuilder &nested, ValueRange) {
        SmallVector<Value> at = createLoopIndices(nested, sizes.size());
        return body({nested, ArrayRef(at).drop_back(), at.back()});
      });
}

/// Multiplies each row by H, in the runtime's order of sums.
static Value rotateRows(ImplicitLocOpBuilder &outer, Value rows) {
  int64_t width = getShape(rows).back();
  for (int64_t distance = 1; width % (2 * distance) == 0; distance *= 2)
    rows = buildRowsLike(
        outer, rows, width, outer.getF32Type(),
        [&](const RowPosition &at) -> Value {
          ImplicitLocOpBuilder &b = at.b;
          Value second = arith::OrIOp::create(b, at.column, at.index(distance));
          Value first = arith::SubIOp::create(b, second, at.index(distance));
          Value low = at.read(rows, first), high = at.read(rows, second);
          Value isFirst = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                                at.column, first);
          Value sum = arith::AddFOp::create(b, low, high);
          return arith::SelectOp::create(b, isFirst, sum,
                                         arith::SubFOp::create(b, low, high));
        });
  return rows;
}

/// 2 * c + 1, where c is the top four bits of the low byte of `code`.
static Value getOddLevel(ImplicitLocOpBuilder &b, Value code) {
  Value level = arith::ShRSIOp::create(
      b,
      arith::ShLIOp::create(b, code, arith::ConstantIntOp::create(b, 24, 32)),
      arith::ConstantIntOp::create(b, 27, 32));
  return arith::OrIOp::create(b, level, arith::ConstantIntOp::create(b, 1, 32));
}

/// scale = sum(y * y) / sum(y * (2 * c + 1)), or 0 for a row of zeros.
static Value fitNarrowScales(ImplicitLocOpBuilder &b, Value rotated,
                             Value codes) {
  Type f64 = b.getF64Type();
  auto sumProducts = [&](bool withLevels) {
    ElementMap map(b, rotated);
    map.add(codes);
    Value products =
        map.build(f64, [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
          Value y = arith::ExtFOp::create(b, f64, x[0]), other = y;
          if (withLevels)
            other = arith::SIToFPOp::create(
                b, f64,
                getOddLevel(b,
                            arith::ExtSIOp::create(b, b.getI32Type(), x[1])));
          return arith::MulFOp::create(b, y, other);
        });
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(b, b.getLoc(), rotated);
    sizes.pop_back();
    AffineMap all = b.getMultiDimIdentityMap(sizes.size() + 1);
    SmallVector loops(sizes.size(), utils::IteratorType::parallel);
    loops.push_back(utils::IteratorType::reduction);
    return createGeneric(b, products, createZeroFill(b, sizes, f64),
                         {all, all.dropResult(int64_t(sizes.size()))}, loops,
                         [](ImplicitLocOpBuilder &b, ValueRange x) {
                           return arith::AddFOp::create(b, x[0], x[1]);
                         });
  };
  ElementMap map(b, sumProducts(/*withLevels=*/false));
  map.add(sumProducts(/*withLevels=*/true));
  return map.build(
      b.getF32Type(), [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
        Value zero = arith::ConstantOp::create(b, b.getF64FloatAttr(0));
        Value isZero =
            arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x[0], zero);
        Value scale = arith::SelectOp::create(
            b, isZero, zero, arith::DivFOp::create(b, x[0], x[1]));
        return arith::TruncFOp::create(b, b.getF32Type(), scale);
      });
}

static Value packNarrowCodes(ImplicitLocOpBuilder &outer, Value codes) {
  return buildRowsLike(
      outer, codes, getShape(codes).back() / 2, outer.getI8Type(),
      [&](const RowPosition &at) -> Value {
        ImplicitLocOpBuilder &b = at.b;
        Value even = arith::AddIOp::create(b, at.column, at.column);
        Value odd = arith::AddIOp::create(b, even, at.index(1));
        Value top = arith::ConstantIntOp::create(b, -16, 8);
        Value low = arith::ShRUIOp::create(
            b, at.read(codes, even), arith::ConstantIntOp::create(b, 4, 8));
        return arith::OrIOp::create(
            b, low, arith::AndIOp::create(b, at.read(codes, odd), top));
      });
}

/// Conversions are expanded in one sweep, which would miss a new one.
template <typename OpT>
static Value expandNow(ImplicitLocOpBuilder &b, OpT op) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  Value result = expand(b, op);
  op.getResult().replaceAllUsesWith(result);
  op.erase();
  return result;
}

/// `rows` plus or minus their center, if they have one.
template <typename Arithmetic>
static Value applyCenter(ImplicitLocOpBuilder &b, Value rows,
                         DenseF32ArrayAttr center) {
  if (!center)
    return rows;
  ArrayRef<int64_t> shape = getShape(rows);
  int64_t heads = int64_t(shape.size()) - 3;
  ElementMap map(b, rows);
  map.add(createConstant(b, b.getLoc(), {shape[heads], shape.back()},
                         center.asArrayRef().vec(), "center"),
          {heads, heads + 2});
  return map.build(b.getF32Type(), [](ImplicitLocOpBuilder &b, ValueRange x) {
    return Arithmetic::create(b, x[0], x[1]);
  });
}

void expandCenter(EncodeRowsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.getInputMutable().assign(
      applyCenter<arith::SubFOp>(b, op.getInput(), op.getCenterAttr()));
  op.removeCenterAttr();
}

Value expand(ImplicitLocOpBuilder &b, EncodeRowsOp op) {
  expandCenter(op);
  if (op.getBits() == 16)
    return ElementMap(b, op.getInput())
        .build(b.getF16Type(), [](ImplicitLocOpBuilder &b, ValueRange x) {
          constexpr float kLargestHalf = 65504;
          return arith::TruncFOp::create(
              b, b.getF16Type(),
              clampScalar(b, x[0], -kLargestHalf, kLargestHalf));
        });

  Value rotated = rotateRows(b, op.getInput());
  RankedTensorType type = getTensorType(rotated);
  auto quantize = qkernel::QuantizeRowsOp::create(
      b, type.clone(b.getI8Type()), type.clone(type.getShape().drop_back()),
      rotated);
  SmallVector<Value> parts = expand(b, quantize);
  quantize.erase();
  Value scales = expandNow(b, parts[1].getDefiningOp<DynamicScaleOp>());
  Value codes = expandNow(b, parts[0].getDefiningOp<QuantizeOp>());
  if (op.getBits() == 4) {
    scales = fitNarrowScales(b, rotated, codes);
    codes = packNarrowCodes(b, codes);
  }
  Value scaleBytes = buildRowsLike(
      b, codes, kRowScaleBytes, b.getI8Type(),
      [&](const RowPosition &at) -> Value {
        ImplicitLocOpBuilder &b = at.b;
        Value word = arith::BitcastOp::create(
            b, b.getI32Type(), tensor::ExtractOp::create(b, scales, at.row));
        Value shift = arith::MulIOp::create(
            b, arith::IndexCastOp::create(b, b.getI32Type(), at.column),
            at.i32(8));
        return arith::TruncIOp::create(b, b.getI8Type(),
                                       arith::ShRUIOp::create(b, word, shift));
      });
  return tensor::ConcatOp::create(b, type.getRank() - 1,
                                  ValueRange{codes, scaleBytes});
}

/// The scale at the end of this row.
static Value readRowScale(const RowPosition &at, Value coded) {
  ImplicitLocOpBuilder &b = at.b;
  Value word = at.i32(0);
  int64_t end = getShape(coded).back();
  for (int64_t byte = end - 1; byte >= end - kRowScaleBytes; --byte) {
    Value higher = arith::ShLIOp::create(b, word, at.i32(8));
    word = arith::OrIOp::create(
        b, higher,
        arith::ExtUIOp::create(b, b.getI32Type(),
                               at.read(coded, at.index(byte))));
  }
  return arith::BitcastOp::create(b, b.getF32Type(), word);
}

static Value readNarrowLevel(const RowPosition &at, Value coded) {
  ImplicitLocOpBuilder &b = at.b;
  Value pair =
      at.readCode(coded, arith::ShRUIOp::create(b, at.column, at.index(1)));
  Value isOdd = arith::IndexCastOp::create(b, b.getI1Type(), at.column);
  return getOddLevel(
      b, arith::SelectOp::create(b, isOdd, pair,
                                 arith::ShLIOp::create(b, pair, at.i32(4))));
}

Value expand(ImplicitLocOpBuilder &outer, DecodeRowsOp op) {
  Value coded = op.getInput();
  if (op.getBits() == 16)
    return ElementMap(outer, coded)
        .build(outer.getF32Type(), [](ImplicitLocOpBuilder &b, ValueRange x) {
          return arith::ExtFOp::create(b, b.getF32Type(), x[0]);
        });
  int64_t width = getShape(op).back();
  Value rotated = buildRowsLike(
      outer, coded, width, outer.getF32Type(),
      [&](const RowPosition &at) -> Value {
        ImplicitLocOpBuilder &b = at.b;
        Value level = op.getBits() == 8 ? at.readCode(coded, at.column)
                                        : readNarrowLevel(at, coded);
        Value step =
            arith::MulFOp::create(b, readRowScale(at, coded),
                                  createFloat(b, 1.0F / float(width & -width)));
        return arith::MulFOp::create(
            b, arith::SIToFPOp::create(b, b.getF32Type(), level), step);
      });
  return applyCenter<arith::AddFOp>(outer, rotateRows(outer, rotated),
                                    op.getCenterAttr());
}

} // namespace mlir::qgraph
