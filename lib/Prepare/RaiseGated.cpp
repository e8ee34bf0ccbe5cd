//===- RaiseGated.cpp - Experts whose results a sparse gate weighs --------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Experts.h"
#include "Prepare/ExpertProduct.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static bool isRouter(Operation *op) {
  std::optional<Layer> layer = matchProduct(op);
  return layer && isLinear(*layer) &&
         getCanonicalShape(getShape(layer->result), layer->resultLayout)
                 .back() > 1;
}

static bool findsExtreme(Operation *op) {
  auto reduction = dyn_cast<linalg::LinalgOp>(op);
  return reduction && reduction.getNumReductionLoops() != 0 &&
         llvm::any_of(
             *reduction.getBlock(),
             llvm::IsaPred<arith::MaximumFOp, arith::MaxNumFOp,
                           arith::MinimumFOp, arith::MinNumFOp, arith::CmpFOp>);
}

RoutingSearch searchForGates() {
  return RoutingSearch(
      [extremes = RoutingSearch(findsExtreme),
       routers = RoutingSearch(isRouter)](Operation *op) mutable {
        auto map = dyn_cast<linalg::LinalgOp>(op);
        return map && map.getNumReductionLoops() == 0 &&
               llvm::any_of(*map.getBlock(),
                            llvm::IsaPred<arith::CmpIOp, arith::CmpFOp>) &&
               !matchClamp(op) && extremes.reachesFrom(op) &&
               routers.reachesFrom(op);
      });
}

/// Rows that a slice drops later may lie beyond the gate.
static Value isShut(ImplicitLocOpBuilder &b, Value gate, ArrayRef<Digit> digits,
                    ValueRange position) {
  Value isInside = arith::ConstantIntOp::create(b, 1, 1);
  for (auto [own, digit] : llvm::zip_equal(getDigits(gate), digits))
    if (ShapedType::isDynamic(own.size))
      isInside = b.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                digit.read(b, position),
                                tensor::DimOp::create(b, gate, own.axis)),
          isInside);
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  auto value = scf::IfOp::create(
      b, isInside,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, readAt(b, gate, digits, position));
      },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, zero); });
  return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value.getResult(0),
                               zero);
}

/// The ops after a skipped row may make NaN of its zeros, which a gate of 0
/// would pass on.
static void clearSkippedRows(OpOperand &factor, Value gate,
                             ArrayRef<Digit> digits) {
  ImplicitLocOpBuilder b(factor.getOwner()->getLoc(), factor.getOwner());
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), factor.get());
  factor.set(createMap(
      b, sizes, b.getF32Type(), factor.get(),
      {b.getMultiDimIdentityMap(sizes.size())}, [&](auto &b, ValueRange x) {
        SmallVector<Value> position;
        for (size_t loop : llvm::seq(sizes.size()))
          position.push_back(linalg::IndexOp::create(b, loop));
        Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
        Value shut =
            arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ,
                                  readAt(b, gate, digits, position), zero);
        return arith::SelectOp::create(b, shut, zero, x[0]);
      }));
}

/// The constant as [E, N, K], where E counts the loops in `experts` and then
/// the repeats.
static Value arrangeWeight(ImplicitLocOpBuilder &b, const ExpertProduct &p,
                           ArrayRef<int64_t> experts) {
  SmallVector<int64_t, 2> leading(pick(p.weightAxes, experts));
  Layout layout = {leading, {p.weightAxes[p.column]}, {p.weightAxes[p.depth]}};
  // Along its other axes the weight is only broadcast.
  Value weight = p.weight->get();
  SmallVector<int64_t> shape(getShape(weight).size(), 1);
  for (int64_t axis : flatten(layout))
    shape[axis] = getShape(weight)[axis];
  SmallVector<OpFoldResult> zeros(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1));
  weight = b.createOrFold<tensor::ExtractSliceOp>(
      weight, zeros, getAsIndexOpFoldResult(b.getContext(), shape), ones);
  weight = toCanonical(b, weight, layout);
  if (p.getRepeats() == 1)
    return weight;
  weight = fromCanonical(
      b, weight, {{0}, {1, 2}, {3}},
      {getShape(weight)[0], p.getRepeats(), p.channels, p.extents[p.depth]});
  return toCanonical(b, weight, {{0, 1}, {2}, {3}});
}

/// Skips the rows of `p` whose gate is 0. `digits` are in its loops.
static bool raiseGated(ExpertProduct p, Value gate, ArrayRef<Digit> digits) {
  bool hasColumn = false;
  for (auto [loop, extent] : llvm::enumerate(p.extents)) {
    int64_t channels = extent;
    for (const Digit &digit : digits)
      if (digit.axis == int64_t(loop))
        channels = std::min(channels, digit.unit);
    hasColumn |= setColumn(p, int64_t(loop), channels);
  }
  if (!hasColumn || p.weightAxes[p.column] < 0 || !chooseByRow(p, digits))
    return false;
  StridedView view = getConstantView(p.weight->get());
  SmallVector<int64_t> experts =
      llvm::filter_to_vector(p.rows, [&](int64_t loop) {
        return p.weightAxes[loop] >= 0 && view.variesAlong(p.weightAxes[loop]);
      });
  IRRewriter rewriter(p.op);
  if (ShapedType::isDynamicShape(
          pick(view.shape, pick(p.weightAxes, experts))) ||
      ShapedType::isDynamic(view.shape[p.weightAxes[p.column]]) ||
      ShapedType::isDynamic(view.shape[p.weightAxes[p.depth]]) ||
      failed(moveValueDefinitions(rewriter, gate, p.op)))
    return false;

  ImplicitLocOpBuilder b(p.op.getLoc(), p.op);
  replaceProduct(
      b, p, arrangeWeight(b, p, experts), [&](auto &b, ValueRange at) {
        Value expert = Digit{p.column, p.channels}.read(b, at);
        int64_t stride = p.getRepeats();
        for (int64_t loop : llvm::reverse(experts)) {
          expert = arith::AddIOp::create(
              b, expert,
              arith::MulIOp::create(b, at[loop],
                                    arith::ConstantIndexOp::create(b, stride)));
          stride *= p.extents[loop];
        }
        return arith::SelectOp::create(
            b, isShut(b, gate, digits, at),
            arith::ConstantIntOp::create(b, -1, 64),
            arith::IndexCastOp::create(b, b.getI64Type(), expert));
      });
  return true;
}

/// The digits within a range of `axis`, if those of that axis stay the same.
static std::optional<Digits> fixDigits(Digits digits, int64_t axis,
                                       int64_t offset, int64_t extent) {
  for (Digit &digit : digits) {
    if (digit.axis != axis)
      continue;
    int64_t value = offset / digit.unit;
    if (value != (offset + extent - 1) / digit.unit)
      return std::nullopt;
    digit = Digit::getFixed(digit.size > 0 ? value % digit.size : value);
  }
  return digits;
}

/// Goes back from a factor of `gate`, through the values that nothing reads
/// where the gate is 0. Returns their products, and the digits in their loops.
static std::vector<std::pair<ExpertProduct, Digits>>
findGatedProducts(OpOperand &factor, const Digits &digits) {
  std::vector<std::pair<ExpertProduct, Digits>> products;
  DenseMap<OpOperand *, Digits> gated = {{&factor, digits}};
  SmallVector<OpOperand *> pending = {&factor};
  DenseSet<Operation *> visited;
  while (!pending.empty()) {
    OpOperand *use = pending.pop_back_val();
    Digits own = gated[use];
    Operation *op = use->get().getDefiningOp();
    auto isGated = [&](OpOperand &other) {
      return !readsElements(other) ||
             (gated.contains(&other) && gated[&other] == own);
    };
    if (!op || op->getNumResults() != 1 || isConstant(use->get()) ||
        op->getBlock() != factor.getOwner()->getBlock() ||
        !llvm::all_of(op->getUses(), isGated) || !visited.insert(op).second)
      continue;

    SmallVector<OpOperand *> inputs;
    auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
    auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
    if (linalgOp && isSimpleMap(linalgOp)) {
      inputs = linalgOp.getDpsInputOperands();
    } else if (OpOperand *source = getRearranged(op)) {
      inputs = {source};
    } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
      auto axis = int64_t(concat.getDim());
      int64_t offset = 0;
      for (OpOperand &part : op->getOpOperands()) {
        int64_t extent = getShape(part.get())[axis];
        if (extent <= 0)
          break;
        if (std::optional<Digits> fixed = fixDigits(own, axis, offset, extent))
          gated[pending.emplace_back(&part)] = *fixed;
        offset += extent;
      }

    } else if (slice && slice.getDroppedDims().none() &&
               llvm::all_of(own, [&](const Digit &digit) {
                 return digit.isFixed() ||
                        (slice.getStaticOffsets()[digit.axis] == 0 &&
                         slice.getStaticStrides()[digit.axis] == 1);
               })) {
      gated[pending.emplace_back(&slice.getSourceMutable())] = own;
    } else if (std::optional<ExpertProduct> product =
                   linalgOp ? analyzeProduct(op, !isConstant(op->getOperand(0)))
                            : std::nullopt;
               product && isConstant(product->weight->get())) {
      inputs = {product->input};
      if (auto inLoops = moveToLoops(own, *linalgOp.getDpsInitOperand(0)))
        products.emplace_back(*product, *inLoops);
    }
    for (OpOperand *input : inputs)
      if (std::optional<Digits> moved = moveToOperand(own, *input))
        gated[pending.emplace_back(input)] = *moved;
  }
  return products;
}

void raiseBehindGate(OpOperand &operand, OpOperand &factor,
                     RoutingSearch &gates) {
  SmallVector<OpOperand *> views;
  Value gate = operand.get();
  while (OpOperand *viewed = getRearranged(gate.getDefiningOp()))
    gate = views.emplace_back(viewed)->get();
  if (!gate.getDefiningOp() || isConstant(gate) || isConstant(factor.get()))
    return;
  std::optional<Digits> digits = getDigits(gate);
  for (OpOperand *view : llvm::reverse(views))
    digits = digits ? moveToResult(*digits, *view) : std::nullopt;
  digits = digits ? moveDigits(*digits, operand, factor) : std::nullopt;
  // One gate covers all channels of a token.
  if (!digits || llvm::all_of(getDigits(factor.get()), [&](const Digit &axis) {
        return llvm::is_contained(*digits, axis);
      }))
    return;
  if (!getOnlyUse(factor.get()) || !gates.reachesFrom(gate.getDefiningOp()))
    return;
  bool skips = false;
  for (auto &[product, inLoops] : findGatedProducts(factor, *digits))
    skips |= raiseGated(product, gate, inLoops);
  if (skips)
    clearSkippedRows(factor, gate, *digits);
}

} // namespace mlir::qgraph
