//===- RaiseGated.cpp - Experts whose results a sparse gate weighs --------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Layout.h"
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
         getCanonicalResultShape(*layer).back() > 1;
}

/// Whether `op` looks for a largest or smallest element, as a top-k does.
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

/// Whether the gate is 0 at `position`. Rows that a slice drops later may lie
/// beyond the gate, where it counts as 0.
static Value isGateZero(ImplicitLocOpBuilder &b, Value gate,
                        ArrayRef<SubIndex> parts, ValueRange position) {
  Value isInside = arith::ConstantIntOp::create(b, 1, 1);
  for (auto [own, part] : llvm::zip_equal(getSubIndices(gate), parts))
    if (ShapedType::isDynamic(own.size))
      isInside = b.createOrFold<arith::AndIOp>(
          arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                part.read(b, position),
                                tensor::DimOp::create(b, gate, own.axis)),
          isInside);
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  auto value = scf::IfOp::create(
      b, isInside,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, readAt(b, gate, parts, position));
      },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, zero); });
  return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value.getResult(0),
                               zero);
}

/// The ops after a skipped row may make NaN of its zeros, which a gate of 0
/// would pass on.
static void clearSkippedRows(OpOperand &factor, Value gate,
                             ArrayRef<SubIndex> parts) {
  ImplicitLocOpBuilder b(factor.getOwner()->getLoc(), factor.getOwner());
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), factor.get());
  factor.set(createMap(
      b, sizes, b.getF32Type(), factor.get(),
      {b.getMultiDimIdentityMap(sizes.size())}, [&](auto &b, ValueRange x) {
        SmallVector<Value> position = createLoopIndices(b, sizes.size());
        Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
        Value isSkipped =
            arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ,
                                  readAt(b, gate, parts, position), zero);
        return arith::SelectOp::create(b, isSkipped, zero, x[0]);
      }));
}

/// The constant as [E, N, K], where E counts the loops in `experts` and then
/// the repeats.
static Value arrangeWeight(ImplicitLocOpBuilder &b,
                           const ExpertProduct &product,
                           ArrayRef<int64_t> experts) {
  SmallVector<int64_t, 2> leading(pick(product.weightAxes, experts));
  Layout layout = {leading,
                   {product.weightAxes[product.column]},
                   {product.weightAxes[product.depth]}};
  // Along its other axes the weight is only broadcast.
  Value weight = product.weight->get();
  SmallVector<int64_t> shape(getShape(weight).size(), 1);
  for (int64_t axis : flatten(layout))
    shape[axis] = getShape(weight)[axis];
  SmallVector<OpFoldResult> zeros(shape.size(), b.getIndexAttr(0)),
      ones(shape.size(), b.getIndexAttr(1));
  weight = b.createOrFold<tensor::ExtractSliceOp>(
      weight, zeros, getAsIndexOpFoldResult(b.getContext(), shape), ones);
  weight = toCanonical(b, weight, layout);
  if (product.getRepeats() == 1)
    return weight;
  weight = fromCanonical(b, weight, {{0}, {1, 2}, {3}},
                         {getShape(weight)[0], product.getRepeats(),
                          product.channels, product.extents[product.depth]});
  return toCanonical(b, weight, {{0, 1}, {2}, {3}});
}

/// Skips the rows of `product` whose gate is 0. `parts` are in its loops.
static bool raiseGated(ExpertProduct product, Value gate,
                       ArrayRef<SubIndex> parts) {
  bool hasColumn = false;
  for (auto [loop, extent] : llvm::enumerate(product.extents)) {
    int64_t channels = extent;
    for (const SubIndex &part : parts)
      if (part.axis == int64_t(loop))
        channels = std::min(channels, part.stride);
    hasColumn |= setColumn(product, int64_t(loop), channels);
  }
  if (!hasColumn || product.weightAxes[product.column] < 0 ||
      !chooseByRow(product, parts))
    return false;
  StridedView view = getConstantView(product.weight->get());
  SmallVector<int64_t> experts =
      llvm::filter_to_vector(product.rows, [&](int64_t loop) {
        return product.weightAxes[loop] >= 0 &&
               view.variesAlong(product.weightAxes[loop]);
      });
  IRRewriter rewriter(product.op);
  if (ShapedType::isDynamicShape(
          pick(view.shape, pick(product.weightAxes, experts))) ||
      ShapedType::isDynamic(view.shape[product.weightAxes[product.column]]) ||
      ShapedType::isDynamic(view.shape[product.weightAxes[product.depth]]) ||
      failed(moveValueDefinitions(rewriter, gate, product.op)))
    return false;

  ImplicitLocOpBuilder b(product.op.getLoc(), product.op);
  replaceProduct(
      b, product, arrangeWeight(b, product, experts),
      [&](auto &b, ValueRange at) {
        Value expert = SubIndex{product.column, product.channels}.read(b, at);
        int64_t stride = product.getRepeats();
        for (int64_t loop : llvm::reverse(experts)) {
          expert = arith::AddIOp::create(
              b, expert,
              arith::MulIOp::create(b, at[loop],
                                    arith::ConstantIndexOp::create(b, stride)));
          stride *= product.extents[loop];
        }
        return arith::SelectOp::create(
            b, isGateZero(b, gate, parts, at),
            arith::ConstantIntOp::create(b, -1, 64),
            arith::IndexCastOp::create(b, b.getI64Type(), expert));
      });
  return true;
}

/// `parts` within one range of `axis`. Fails unless those of that axis have one
/// value throughout the range.
static MaybeSubIndices restrictToRange(SubIndices parts, int64_t axis,
                                       int64_t offset, int64_t extent) {
  for (SubIndex &part : parts) {
    if (part.axis != axis)
      continue;
    int64_t value = offset / part.stride;
    if (value != (offset + extent - 1) / part.stride)
      return std::nullopt;
    part = SubIndex::getFixed(part.size > 0 ? value % part.size : value);
  }
  return parts;
}

/// Goes back from a factor of `gate`, through the values that nothing reads
/// where the gate is 0. Returns their products, and the sub-indices in their
/// loops.
static std::vector<std::pair<ExpertProduct, SubIndices>>
findGatedProducts(OpOperand &factor, const SubIndices &parts) {
  std::vector<std::pair<ExpertProduct, SubIndices>> products;
  DenseMap<OpOperand *, SubIndices> gated = {{&factor, parts}};
  SmallVector<OpOperand *> pending = {&factor};
  DenseSet<Operation *> visited;
  while (!pending.empty()) {
    OpOperand *use = pending.pop_back_val();
    SubIndices own = gated[use];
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
      for (OpOperand &piece : op->getOpOperands()) {
        int64_t extent = getShape(piece.get())[axis];
        if (extent <= 0)
          break;
        if (MaybeSubIndices fixed = restrictToRange(own, axis, offset, extent))
          gated[pending.emplace_back(&piece)] = *fixed;
        offset += extent;
      }
    } else if (slice && slice.getDroppedDims().none() &&
               llvm::all_of(own, [&](const SubIndex &part) {
                 return part.isFixed() ||
                        (slice.getStaticOffsets()[part.axis] == 0 &&
                         slice.getStaticStrides()[part.axis] == 1);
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
      if (MaybeSubIndices moved = moveToOperand(own, *input))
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
  MaybeSubIndices parts = getSubIndices(gate);
  for (OpOperand *view : llvm::reverse(views))
    parts = moveToResult(parts, *view);
  parts = moveBetweenOperands(parts, operand, factor);
  // One gate covers all channels of a token.
  if (!parts ||
      llvm::all_of(getSubIndices(factor.get()), [&](const SubIndex &axis) {
        return llvm::is_contained(*parts, axis);
      }))
    return;
  if (!getOnlyUse(factor.get()) || !gates.reachesFrom(gate.getDefiningOp()))
    return;
  bool skips = false;
  for (auto &[product, inLoops] : findGatedProducts(factor, *parts))
    skips |= raiseGated(product, gate, inLoops);
  if (skips)
    clearSkippedRows(factor, gate, *parts);
}

} // namespace mlir::qgraph
