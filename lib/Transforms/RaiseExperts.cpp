//===- RaiseExperts.cpp - Finds the products of a mixture of experts ------===//
//
// Front ends have no op for one. Either they gather a weight for each token, or
// they compute every expert and multiply by a gate that is mostly zero.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Digits.h"
#include "Layers/Elementwise.h"
#include "Layers/Experts.h"
#include "Layers/Gathers.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

namespace {
/// A contraction, by its loops.
struct Product {
  linalg::LinalgOp op;
  OpOperand *input = nullptr, *weight = nullptr;
  SmallVector<int64_t> inputAxes, weightAxes, resultAxes, extents;
  int64_t depth = -1;
  /// The last digit of this loop is the output channel, of `channels` values.
  int64_t column = -1, channels = 0;
  /// The other loops of the result, in its order.
  SmallVector<int64_t> rows;

  /// How many times the column loop runs over the channels.
  int64_t getRepeats() const { return extents[column] / channels; }
};

/// The expert for a position, which has an index for each loop.
using Chooser = function_ref<Value(ImplicitLocOpBuilder &, ValueRange)>;
} // namespace

static std::optional<Product> analyze(Operation *op, unsigned weightNumber) {
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  if (!linalgOp || op->getNumResults() != 1 ||
      !isMultiplyAccumulate(*linalgOp.getBlock()) ||
      !llvm::all_of(op->getOperands(), isF32Tensor))
    return std::nullopt;
  Product p;
  p.op = linalgOp;
  p.input = &op->getOpOperand(1 - weightNumber);
  p.weight = &op->getOpOperand(weightNumber);
  auto input = getAxisOfLoop(p.op, p.input),
       weight = getAxisOfLoop(p.op, p.weight),
       result = getAxisOfLoop(p.op, p.op.getDpsInitOperand(0));
  if (!input || !weight || !result)
    return std::nullopt;
  std::tie(p.inputAxes, p.weightAxes, p.resultAxes) = {*input, *weight,
                                                       *result};
  p.extents = p.op.getStaticLoopRanges();
  for (int64_t loop : llvm::seq<int64_t>(p.op.getNumLoops())) {
    if (p.extents[loop] == 1 || p.resultAxes[loop] >= 0)
      continue;
    if (p.depth >= 0 || p.inputAxes[loop] < 0 || p.weightAxes[loop] < 0 ||
        p.extents[loop] <= 0)
      return std::nullopt;
    p.depth = loop;
  }
  return p.depth < 0 ? std::nullopt : std::optional(p);
}

/// Fails unless `loop` can count output channels.
static bool setColumn(Product &p, int64_t loop, int64_t channels) {
  if (p.inputAxes[loop] >= 0 || p.resultAxes[loop] < 0 || channels <= 1 ||
      p.extents[loop] <= 0 || p.extents[loop] % channels != 0)
    return false;
  p.column = loop;
  p.channels = channels;
  p.rows.clear();
  for (auto [other, axis] : llvm::enumerate(p.resultAxes))
    if (axis >= 0 && int64_t(other) != loop && p.extents[other] != 1)
      p.rows.push_back(int64_t(other));
  llvm::sort(p.rows, [&](int64_t a, int64_t b) {
    return p.resultAxes[a] < p.resultAxes[b];
  });
  return true;
}

static Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                       Type element, ValueRange inputs,
                       SmallVector<AffineMap> maps, Chooser body) {
  Value init = tensor::EmptyOp::create(b, sizes, element);
  maps.push_back(b.getMultiDimIdentityMap(sizes.size()));
  return linalg::GenericOp::create(
             b, init.getType(), inputs, init, maps,
             SmallVector(sizes.size(), utils::IteratorType::parallel),
             [&](OpBuilder &builder, Location loc, ValueRange x) {
               ImplicitLocOpBuilder nested(loc, builder);
               linalg::YieldOp::create(nested, body(nested, x));
             })
      .getResult(0);
}

/// The rows of the new product are those of the old one, then its repeats.
static void replace(ImplicitLocOpBuilder &b, Product &p, Value weight,
                    Chooser choose) {
  Value init = p.op.getDpsInits().front();
  SmallVector<OpFoldResult> sizes;
  SmallVector<AffineExpr> oldLoops(p.extents.size(),
                                   b.getAffineConstantExpr(0));
  Layout resultLayout, merged;
  for (auto [number, loop] : llvm::enumerate(p.rows)) {
    sizes.push_back(
        tensor::getMixedSize(b, b.getLoc(), init, p.resultAxes[loop]));
    oldLoops[loop] = b.getAffineDimExpr(number);
    resultLayout.push_back({p.resultAxes[loop]});
    merged.push_back({int64_t(number)});
  }
  resultLayout.push_back({p.resultAxes[p.column]});
  merged.push_back({int64_t(sizes.size())});
  bool repeats = p.getRepeats() != 1 || sizes.empty();
  if (repeats) {
    sizes.push_back(b.getIndexAttr(p.getRepeats()));
    merged.back().push_back(int64_t(sizes.size()));
  }

  Value choices =
      createMap(b, sizes, b.getI64Type(), {}, {}, [&](auto &b, ValueRange) {
        SmallVector<Value> position(p.extents.size(),
                                    arith::ConstantIndexOp::create(b, 0));
        for (auto [number, loop] : llvm::enumerate(p.rows))
          position[loop] = linalg::IndexOp::create(b, number);
        if (repeats)
          position[p.column] = arith::MulIOp::create(
              b, linalg::IndexOp::create(b, p.rows.size()),
              arith::ConstantIndexOp::create(b, p.channels));
        return choose(b, position);
      });
  oldLoops[p.depth] = b.getAffineDimExpr(sizes.size());
  sizes.push_back(b.getIndexAttr(p.extents[p.depth]));
  AffineMap toInput = p.op.getMatchingIndexingMap(p.input).compose(
      AffineMap::get(sizes.size(), 0, oldLoops, b.getContext()));
  Value input = createMap(b, sizes, b.getF32Type(), p.input->get(), {toInput},
                          [](auto &, ValueRange x) { return x[0]; });

  Value result = createExpertProduct(b, input, choices, weight);
  if (Attribute name = p.op->getAttr(kLayerAttr))
    result.getDefiningOp()->setAttr(kLayerAttr, name);
  result = fromCanonical(b, toCanonical(b, result, merged), resultLayout,
                         getShape(init));
  if (!isZeroInit(init))
    result = linalg::AddOp::create(b, ValueRange{result, init},
                                   createEmptyLike(b, init, b.getF32Type()))
                 .getResult(0);
  p.op->getResult(0).replaceAllUsesWith(result);
}

/// tensor[digits of position], at index 0 of the axes of size 1.
static Value readAt(ImplicitLocOpBuilder &b, Value tensor,
                    ArrayRef<Digit> digits, ValueRange position) {
  SmallVector<Value> indices(getShape(tensor).size(),
                             arith::ConstantIndexOp::create(b, 0));
  for (auto [own, digit] : llvm::zip_equal(getDigits(tensor), digits))
    indices[own.axis] = digit.read(b, position[digit.axis]);
  return tensor::ExtractOp::create(b, tensor, indices);
}

/// Whether the digits stay the same over the channels and the depth.
static bool chooseByRow(const Product &p, ArrayRef<Digit> digits) {
  return llvm::all_of(digits, [&](const Digit &digit) {
    return digit.axis == p.column ? digit.unit % p.channels == 0
                                  : p.resultAxes[digit.axis] >= 0;
  });
}

//===----------------------------------------------------------------------===//
// Gathered weights
//===----------------------------------------------------------------------===//

/// The loops that run over whole matrices of a constant [E, ., .], if nothing
/// else in the gather depends on them.
static std::optional<std::array<unsigned, 2>>
findMatrixLoops(linalg::GenericOp gather, tensor::ExtractOp element) {
  Value table = element.getTensor();
  if (element->getParentOp() != gather || getShape(table).size() != 3 ||
      !getTensorType(table).hasStaticShape() || !isConstant(table))
    return std::nullopt;
  std::array<unsigned, 2> loops = {};
  for (auto [number, loop] : llvm::enumerate(loops)) {
    auto index =
        element.getIndices()[number + 1].getDefiningOp<linalg::IndexOp>();
    if (!index || !index->hasOneUse())
      return std::nullopt;
    loop = index.getDim();
    bool isReadElsewhere =
        getShape(gather.getResult(0))[loop] != getShape(table)[number + 1];
    gather.walk([&, loop = loop](linalg::IndexOp other) {
      isReadElsewhere |= other != index && other.getDim() == loop;
    });
    for (OpOperand *input : gather.getDpsInputOperands())
      isReadElsewhere |=
          gather.getMatchingIndexingMap(input).isFunctionOfDim(loop);
    if (isReadElsewhere)
      return std::nullopt;
  }
  return loops;
}

/// The matrix that the gather reads at each place. One out of range becomes E,
/// which fails the run.
static Value createGatheredChoices(ImplicitLocOpBuilder &b,
                                   linalg::GenericOp gather,
                                   ArrayRef<unsigned> matrixLoops) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), gather.getOutputs().front());
  for (unsigned loop : matrixLoops)
    sizes[loop] = b.getIndexAttr(1);
  SmallVector<AffineMap> maps = gather.getIndexingMapsArray();
  maps.pop_back();
  return createMap(
      b, sizes, b.getI64Type(), gather.getInputs(), maps,
      [&](auto &b, ValueRange x) {
        IRMapping mapping;
        mapping.map(gather.getRegionInputArgs(), x.drop_back());
        tensor::ExtractOp element = getGatheredElements(gather).front();
        for (Operation &step : gather.getBlock()->without_terminator())
          if (&step != element)
            b.clone(step, mapping);
        Value expert = arith::IndexCastOp::create(
            b, b.getI64Type(),
            mapping.lookupOrDefault(element.getIndices().front()));
        return arith::MinUIOp::create(
            b, expert,
            arith::ConstantIntOp::create(b, getShape(element.getTensor())[0],
                                         64));
      });
}

/// Returns the gather that the product no longer needs, or null.
static Operation *raiseGathered(Product p) {
  SmallVector<OpOperand *> views;
  Value source = p.weight->get();
  while (OpOperand *viewed = getViewedOperand(source.getDefiningOp()))
    source = views.emplace_back(viewed)->get();
  SmallVector<tensor::ExtractOp> elements =
      getGatheredElements(source.getDefiningOp());
  auto gather = source.getDefiningOp<linalg::GenericOp>();
  if (elements.size() != 1 || isConstant(source))
    return nullptr;
  std::optional<std::array<unsigned, 2>> loops =
      findMatrixLoops(gather, elements.front());
  if (!loops)
    return nullptr;

  // The two digits of the matrix go last.
  std::optional<Digits> digits = getDigits(source);
  llvm::erase_if(*digits, [&](const Digit &digit) {
    return llvm::is_contained(*loops, digit.axis);
  });
  for (unsigned loop : *loops)
    digits->push_back({loop, 1, getShape(source)[loop]});
  for (OpOperand *view : llvm::reverse(views))
    digits = digits ? moveToResult(*digits, *view) : std::nullopt;
  digits = digits ? moveToLoops(*digits, *p.weight) : std::nullopt;
  if (!digits)
    return nullptr;
  Digit depth = digits->pop_back_val(), channel = digits->pop_back_val();
  bool isTransposed = channel.axis == p.depth;
  if (isTransposed)
    std::swap(channel, depth);
  if (!(depth == Digit{p.depth, 1, p.extents[p.depth]}) || channel.unit != 1 ||
      !setColumn(p, channel.axis, channel.size) || !chooseByRow(p, *digits))
    return nullptr;

  ImplicitLocOpBuilder b(p.op.getLoc(), p.op);
  Value weight = elements.front().getTensor();
  if (isTransposed)
    weight = createTranspose(b, weight, {0, 2, 1});
  Value choices = createGatheredChoices(b, gather, *loops);
  replace(b, p, weight, [&](auto &b, ValueRange position) {
    return readAt(b, choices, *digits, position);
  });
  return gather;
}

//===----------------------------------------------------------------------===//
// Gated results
//===----------------------------------------------------------------------===//

/// Whether a comparison picks among the results of a product with weights.
static bool isGate(Value value) {
  bool picks = false, hasRouter = false;
  for (Operation *op : findRouting(value)) {
    std::optional<Layer> product = matchProduct(op);
    hasRouter |= product && product->kind == "linear";
    auto map = dyn_cast<linalg::LinalgOp>(op);
    if (map && map.getNumReductionLoops() == 0 && !matchClamp(op))
      picks |= llvm::any_of(*map.getBlock(),
                            llvm::IsaPred<arith::CmpIOp, arith::CmpFOp>);
  }
  return picks && hasRouter;
}

/// The constant as [E, N, K], where E counts the loops in `experts` and then
/// the repeats.
static Value arrangeWeight(ImplicitLocOpBuilder &b, const Product &p,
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
static bool raiseGated(Product p, Value gate, ArrayRef<Digit> digits) {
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
  replace(b, p, arrangeWeight(b, p, experts), [&](auto &b, ValueRange at) {
    Value expert = Digit{0, p.channels}.read(b, at[p.column]);
    int64_t stride = p.getRepeats();
    for (int64_t loop : llvm::reverse(experts)) {
      expert = arith::AddIOp::create(
          b, expert,
          arith::MulIOp::create(b, at[loop],
                                arith::ConstantIndexOp::create(b, stride)));
      stride *= p.extents[loop];
    }
    Value isShut = arith::CmpFOp::create(
        b, arith::CmpFPredicate::OEQ, readAt(b, gate, digits, at),
        arith::ConstantOp::create(b, b.getF32FloatAttr(0)));
    return arith::SelectOp::create(
        b, isShut, arith::ConstantIntOp::create(b, -1, 64),
        arith::IndexCastOp::create(b, b.getI64Type(), expert));
  });
  return true;
}

/// Goes back from a factor of `gate`, through the values that nothing reads
/// where the gate is 0. Returns their products, and the digits in their loops.
static std::vector<std::pair<Product, Digits>>
findGatedProducts(OpOperand &factor, const Digits &digits) {
  std::vector<std::pair<Product, Digits>> products;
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
    } else if (slice && slice.getDroppedDims().none() &&
               llvm::all_of(own, [&](const Digit &digit) {
                 return slice.getStaticOffsets()[digit.axis] == 0 &&
                        slice.getStaticStrides()[digit.axis] == 1;
               })) {
      gated[pending.emplace_back(&slice.getSourceMutable())] = own;
    } else if (std::optional<Product> product =
                   linalgOp ? analyze(op, !isConstant(op->getOperand(0)))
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

/// `operand` is one of two that its owner multiplies.
static void raiseBehindGate(OpOperand &operand, OpOperand &factor) {
  SmallVector<OpOperand *> views;
  Value gate = operand.get();
  while (OpOperand *viewed = getRearranged(gate.getDefiningOp()))
    gate = views.emplace_back(viewed)->get();
  if (isConstant(gate))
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
  auto products = findGatedProducts(factor, *digits);
  if (products.empty() || !isGate(gate))
    return;
  for (auto &[product, inLoops] : products)
    raiseGated(product, gate, inLoops);
}

void raiseExperts(ModuleOp module) {
  SmallVector<Operation *> multiplies;
  module.walk([&](linalg::LinalgOp op) {
    if (op->getNumResults() == 1 &&
        llvm::all_of(op->getOperands(), isF32Tensor) &&
        (isMultiplyAccumulate(*op.getBlock()) ||
         isa_and_nonnull<arith::MulFOp>(matchBinary(op))))
      multiplies.push_back(op);
  });
  SetVector<Operation *> gathers;
  for (Operation *op : multiplies) {
    for (unsigned number : {0, 1}) {
      if (op->use_empty())
        break;
      std::optional<Product> product = analyze(op, number);
      if (Operation *gather = product ? raiseGathered(*product) : nullptr)
        gathers.insert(gather);
      else
        raiseBehindGate(op->getOpOperand(number), op->getOpOperand(1 - number));
    }
  }
  // The choices repeat these assertions, which would keep the gathers alive.
  for (Operation *gather : gathers)
    gather->walk([](cf::AssertOp assertion) { assertion.erase(); });
}

} // namespace mlir::qgraph
