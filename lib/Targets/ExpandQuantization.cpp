//===- ExpandQuantization.cpp - qgraph ops as linalg ----------------------===//

#include "Dialect/Common.h"
#include "Layers/Layout.h"
#include "Schemes/Encodings.h"
#include "Targets/Lowering.h"
#include "Transforms/PassDetail.h"

#include <cfloat>

namespace mlir::qgraph {

/// Conversions next to generated code fuse with it. The others have the
/// runtime's kernels.
bool isRuntimeConversion(Operation *op) {
  if (getTensorType(op->getResult(0)).getRank() > QRT_MAX_RANK)
    return false;
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return getEncoding(quantize) &&
           !isa_and_nonnull<linalg::LinalgOp, DequantizeOp>(
               quantize.getInput().getDefiningOp());
  return getEncoding(dyn_cast<DequantizeOp>(op)) &&
         llvm::none_of(op->getUsers(),
                       llvm::IsaPred<linalg::LinalgOp, QuantizeOp>);
}

static AffineMap getAxesMap(Value tensor, ArrayRef<int64_t> axes) {
  return AffineMap::getMultiDimIdentityMap(getShape(tensor).size(),
                                           tensor.getContext())
      .getSubMap(llvm::to_vector_of<unsigned>(axes));
}

static Value createFloat(ImplicitLocOpBuilder &b, float value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
}

/// Applies `body(x, scale, zero point)` to each element.
template <typename OpT, typename Body>
static Value mapElements(OpBuilder &builder, OpT op, Body body) {
  Value input = op.getInput();
  AffineMap identity = builder.getMultiDimIdentityMap(getShape(input).size());
  SmallVector<Value> inputs(op->getOperands());
  SmallVector<AffineMap> maps(inputs.size() + 1,
                              getAxesMap(input, op.getAxes()));
  maps.front() = maps.back() = identity;
  auto generic = linalg::GenericOp::create(
      builder, op.getLoc(), op.getType(), inputs,
      createEmptyLike(builder, input, op.getType().getElementType()), maps,
      SmallVector(identity.getNumDims(), utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location loc, ValueRange x) {
        ImplicitLocOpBuilder b(loc, nested);
        Value zeroPoint =
            op.getZeroPoint() ? x[2] : arith::ConstantIntOp::create(b, 0, 32);
        linalg::YieldOp::create(b, body(b, x[0], x[1], zeroPoint));
      });
  return generic.getResult(0);
}

static Value expand(OpBuilder &builder, QuantizeOp op) {
  return mapElements(
      builder, op,
      [&](ImplicitLocOpBuilder &b, Value x, Value scale, Value zeroPoint) {
        auto select = [&](arith::CmpFPredicate predicate, Value a,
                          Value limit) {
          return arith::SelectOp::create(
              b, arith::CmpFOp::create(b, predicate, a, limit), limit, a);
        };
        Value y =
            op.getDivide()
                ? Value(arith::DivFOp::create(b, x, scale))
                : arith::MulFOp::create(
                      b, x, arith::DivFOp::create(b, createFloat(b, 1), scale));
        y = op.getRounding() == Rounding::Even
                ? Value(math::RoundEvenOp::create(b, y))
                : math::RoundOp::create(b, y);
        y = select(arith::CmpFPredicate::UNO, y, createFloat(b, 0));
        y = arith::AddFOp::create(
            b, y, arith::SIToFPOp::create(b, b.getF32Type(), zeroPoint));
        y = select(arith::CmpFPredicate::OLT, y,
                   createFloat(b, float(op.getMin())));
        y = select(arith::CmpFPredicate::OGT, y,
                   createFloat(b, float(op.getMax())));
        return Value(arith::TruncIOp::create(
            b, op.getType().getElementType(),
            arith::FPToSIOp::create(b, b.getI32Type(), y)));
      });
}

static Value expand(OpBuilder &builder, DequantizeOp op) {
  return mapElements(
      builder, op,
      [&](ImplicitLocOpBuilder &b, Value q, Value scale, Value zeroPoint) {
        return decodeScalar(b, q, scale, zeroPoint, op.getIsUnsigned());
      });
}

static Value expand(OpBuilder &builder, DynamicScaleOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  Value input = op.getInput();
  SmallVector iterators(getShape(input).size(), utils::IteratorType::reduction);
  SmallVector<OpFoldResult> sizes;
  for (int64_t axis : op.getAxes()) {
    iterators[axis] = utils::IteratorType::parallel;
    sizes.push_back(tensor::getMixedSize(b, op.getLoc(), input, axis));
  }
  Value empty = tensor::EmptyOp::create(b, sizes, b.getF32Type());
  Value zeros =
      linalg::FillOp::create(b, createFloat(b, 0), empty).getResult(0);
  auto peaks = linalg::GenericOp::create(
      b, empty.getType(), input, zeros,
      ArrayRef{b.getMultiDimIdentityMap(iterators.size()),
               getAxesMap(input, op.getAxes())},
      iterators, [](OpBuilder &nested, Location loc, ValueRange x) {
        ImplicitLocOpBuilder b(loc, nested);
        linalg::YieldOp::create(
            b, Value(arith::MaximumFOp::create(b, math::AbsFOp::create(b, x[0]),
                                               x[1])));
      });
  AffineMap identity = b.getMultiDimIdentityMap(sizes.size());
  auto scales = linalg::GenericOp::create(
      b, empty.getType(), peaks.getResult(0), empty,
      ArrayRef{identity, identity},
      SmallVector(sizes.size(), utils::IteratorType::parallel),
      [&](OpBuilder &nested, Location loc, ValueRange x) {
        ImplicitLocOpBuilder b(loc, nested);
        Value divisor = createFloat(b, op.getDivisor().convertToFloat());
        Value scale = arith::MaximumFOp::create(
            b, arith::DivFOp::create(b, x[0], divisor),
            createFloat(b, kMinScale));
        Value finite = arith::CmpFOp::create(b, arith::CmpFPredicate::OLE, x[0],
                                             createFloat(b, FLT_MAX));
        linalg::YieldOp::create(b, Value(arith::SelectOp::create(
                                       b, finite, scale, createFloat(b, NAN))));
      });
  return b.createOrFold<tensor::CastOp>(op.getType(), scales.getResult(0));
}

void expandQuantization(func::FuncOp function) {
  SmallVector<Operation *> work;
  function.walk([&](Operation *op) {
    if (isa<QuantizeOp, DequantizeOp, DynamicScaleOp>(op) &&
        !isRuntimeConversion(op))
      work.push_back(op);
  });
  IRRewriter rewriter(function.getContext());
  for (Operation *op : work) {
    rewriter.setInsertionPoint(op);
    Value result = TypeSwitch<Operation *, Value>(op)
                       .Case<QuantizeOp, DequantizeOp, DynamicScaleOp>(
                           [&](auto typed) { return expand(rewriter, typed); });
    rewriter.replaceOp(op, result);
  }
}

} // namespace mlir::qgraph
