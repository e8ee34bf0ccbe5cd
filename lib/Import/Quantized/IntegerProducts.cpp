//===- IntegerProducts.cpp - Contractions and convolutions of integers ----===//
//
// s * (sum((a - za) * (b - zb)) + bias)
//   = sum(sa * (a - za) * sb * (b - zb)) + s * bias, where s = sa * sb.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Builders.h"
#include "Analysis/Layout.h"
#include "Import/Quantized/Factors.h"
#include "Import/Quantized/Import.h"
#include "Layers/Products.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

namespace {
struct Product {
  Layer layer;
  /// By operand number. Their scales are 1.
  std::array<Conversion, 2> factors;
};

/// The ops after a product: views, the addition of a bias and, if there is one,
/// the dequantize. `end` is the result of the last of them.
struct Epilogue {
  SmallVector<Operation *> views;
  /// Over the channels of the product.
  Channels bias = 0, scale = 1;
  Value end;
};
} // namespace

/// Matches `extend(input) - zero point`, where `input` is operand 0 or 1.
static std::optional<std::pair<unsigned, Conversion>>
matchFactor(linalg::LinalgOp op, Value factor) {
  std::optional<double> zeroPoint = 0;
  if (auto difference = factor.getDefiningOp<arith::SubIOp>()) {
    Value term = difference.getRhs();
    if (auto extend = term.getDefiningOp<arith::ExtSIOp>())
      term = extend.getIn();
    OpOperand *operand = getOperandOf(op, term);
    if (term.getType().isInteger(1) || (operand && op.isDpsInit(operand)))
      return std::nullopt;
    zeroPoint = readUniform(operand ? operand->get() : term);
    factor = difference.getLhs();
  }
  Operation *extend = factor.getDefiningOp();
  if (!zeroPoint || !isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(extend))
    return std::nullopt;
  OpOperand *input = getOperandOf(op, extend->getOperand(0));
  Conversion conversion =
      NumberFormat::forStorage(8, isa<arith::ExtUIOp>(extend));
  conversion.zeroPoint = *zeroPoint;
  if (!input || input->getOperandNumber() > 1 || !conversion.isValid() ||
      !isa<RankedTensorType>(input->get().getType()) ||
      !getElementTypeOrSelf(input->get()).isSignlessInteger(8))
    return std::nullopt;
  return std::pair(input->getOperandNumber(), conversion);
}

static std::optional<Product> matchIntegerProduct(Operation *candidate) {
  auto op = dyn_cast_or_null<linalg::LinalgOp>(candidate);
  if (!op || op->getNumResults() != 1 || op.getNumDpsInputs() < 2 ||
      !getElementTypeOrSelf(op->getResult(0)).isSignlessInteger(32) ||
      !op.hasPureTensorSemantics() || !isMemoryEffectFree(op))
    return std::nullopt;
  auto sum = getYielded(op).getDefiningOp<arith::AddIOp>();
  Value total = op.getBlock()->getArguments().back();
  if (!sum || !llvm::is_contained(sum->getOperands(), total))
    return std::nullopt;
  auto term =
      sum->getOperand(sum.getLhs() == total).getDefiningOp<arith::MulIOp>();
  auto a = term ? matchFactor(op, term.getLhs()) : std::nullopt;
  auto b = term ? matchFactor(op, term.getRhs()) : std::nullopt;
  if (!a || !b || a->first == b->first)
    return std::nullopt;
  std::optional<Layer> layer = matchContraction(op);
  if (!layer)
    layer = matchConvolution(op);
  if (!layer)
    return std::nullopt;
  if (a->first != 0)
    std::swap(a, b);
  return Product{std::move(*layer), {a->second, b->second}};
}

bool isIntegerProduct(Operation *op) {
  return matchIntegerProduct(op).has_value();
}

/// The operands of `sums + constant`, in that order.
static std::optional<std::pair<OpOperand *, OpOperand *>>
matchBias(Operation *op) {
  linalg::LinalgOp add = asElementwise(op);
  if (!add || add.getNumDpsInputs() != 2)
    return std::nullopt;
  auto sum = getYielded(add).getDefiningOp<arith::AddIOp>();
  OpOperand *sums = add.getDpsInputOperand(0),
            *bias = add.getDpsInputOperand(1);
  if (isConstant(sums->get()))
    std::swap(sums, bias);
  auto isTerm = [&](OpOperand *operand) {
    return llvm::is_contained(sum->getOperands(),
                              add.getMatchingBlockArgument(operand));
  };
  if (!sum || !isTerm(sums) || !isTerm(bias) || !isPointwise(add, sums) ||
      !isConstant(bias->get()))
    return std::nullopt;
  return std::pair(sums, bias);
}

bool isAccumulator(Value value) {
  for (unsigned hop = 0; hop < kMaxHops; ++hop) {
    Operation *op = value.getDefiningOp();
    if (OpOperand *source = getViewedOperand(op))
      value = source->get();
    else if (auto bias = matchBias(op))
      value = bias->first->get();
    else
      return isIntegerProduct(op);
  }
  return false;
}

//===----------------------------------------------------------------------===//
// After the product
//===----------------------------------------------------------------------===//

/// A constant over a view of the sums, as one over the product's channels.
/// `channelOf` gives the channel of each element of that view, if it is known.
static std::optional<Channels>
toChannels(const StridedConstant &constant,
           const std::optional<StridedView> &channelOf,
           ArrayRef<int64_t> channelAxes) {
  if (llvm::is_contained(constant.shape, 0))
    return std::nullopt;
  if (constant.variesOnlyAlong({}))
    return constant.elements[constant.offset];
  if (!channelOf)
    return std::nullopt;
  SmallVector<int64_t> axes;
  for (int64_t axis : llvm::seq<int64_t>(constant.shape.size()))
    if (channelOf->variesAlong(axis))
      axes.push_back(axis);
  if (!constant.variesOnlyAlong(axes))
    return std::nullopt;
  std::vector<double> values = constant.gather<double>(axes);
  std::vector<double> ordered(values.size());
  const double *next = values.data();
  forEachOffset(pick(constant.shape, axes), pick(channelOf->strides, axes), 0,
                [&](int64_t channel) { ordered[channel] = *next++; });
  return Channels(channelAxes, std::move(ordered));
}

static bool keepsAllElements(OpOperand &viewed) {
  auto copy = dyn_cast<linalg::LinalgOp>(viewed.getOwner());
  return copy ? getAxisOfLoop(copy, &viewed).has_value()
              : isReshape(viewed.getOwner());
}

/// Follows only single uses, since other readers need the integers.
static Epilogue findEpilogue(Value sums, ArrayRef<int64_t> channelAxes,
                             bool takesBias) {
  Epilogue epilogue;
  epilogue.end = sums;
  std::optional<StridedView> channelOf;
  if (ShapedType::isStaticShape(pick(getShape(sums), channelAxes)))
    channelOf = getViewAlong(getShape(sums), channelAxes);
  while (OpOperand *use = getOnlyUse(epilogue.end)) {
    Operation *user = use->getOwner();
    if (auto dequantize = dyn_cast<DequantizeOp>(user)) {
      std::optional<Conversion> conversion = readConversion(dequantize);
      if (!conversion || conversion->isUnsigned() || dequantize.getZeroPoint())
        break;
      std::optional<Channels> scale = toChannels(
          {getViewAlong(getShape(epilogue.end), conversion->scale.axes),
           Elements(conversion->scale.values)},
          channelOf, channelAxes);
      if (scale) {
        epilogue.scale = *scale;
        epilogue.end = dequantize;
      }
      break;
    }
    if (getViewedOperand(user) == use && keepsAllElements(*use)) {
      epilogue.views.push_back(user);
      channelOf = channelOf ? applyView(user, *channelOf) : std::nullopt;
    } else {
      auto add = matchBias(user);
      std::optional<StridedConstant> constant;
      if (add && add->first == use && std::exchange(takesBias, false))
        constant = readOverResult(cast<linalg::LinalgOp>(user), add->second);
      std::optional<Channels> bias =
          constant ? toChannels(*constant, channelOf, channelAxes)
                   : std::nullopt;
      if (!bias)
        break;
      epilogue.bias = *bias;
    }
    epilogue.end = user->getResult(0);
  }
  return epilogue;
}

//===----------------------------------------------------------------------===//
// The f32 product
//===----------------------------------------------------------------------===//

static Value createInit(ConversionBuilder &builder, Value init,
                        const Channels &bias, const Conversion &conversion) {
  if (!isZeroInit(init))
    return builder.dequantize(init, conversion);
  if (!bias.isUniform() || bias[0] != 0) {
    Value codes = builder.createParameter<int32_t>(bias, bias.axes, init);
    return builder.dequantize(
        createBroadcastLike(builder, codes, bias.axes, init), conversion);
  }
  return createZeroFill(builder,
                        tensor::getMixedSizes(builder, builder.getLoc(), init),
                        builder.getF32Type());
}

static Value createProduct(ConversionBuilder &builder, linalg::LinalgOp op,
                           ValueRange inputs, Value init) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  Value product =
      createGeneric(builder, inputs, init, {maps[0], maps[1], maps.back()},
                    op.getIteratorTypesArray(),
                    [](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
                      Value term = arith::MulFOp::create(b, x[0], x[1]);
                      return arith::AddFOp::create(b, x[2], term);
                    });
  if (Attribute name = op->getDiscardableAttr(kLayerAttr))
    product.getDefiningOp()->setDiscardableAttr(kLayerAttr, name);
  return product;
}

/// Whether the sums are only made floats, or shifted down to 16 bits or fewer.
/// Either hides the bits that f32 loses.
static bool dropsLowBits(Value sums) {
  return llvm::all_of(sums.getUses(), [](OpOperand &use) {
    linalg::LinalgOp user = asElementwise(use.getOwner());
    if (!user || !readsElements(use))
      return !readsElements(use);
    Type type = getElementTypeOrSelf(user->getResult(0));
    if (type.isInteger())
      return type.getIntOrFloatBitWidth() <= 16 &&
             !user.getBlock()->getOps<arith::ShRSIOp>().empty();
    return llvm::all_of(user.getMatchingBlockArgument(&use).getUsers(),
                        llvm::IsaPred<arith::SIToFPOp>);
  });
}

/// A bound on the magnitude of the sums. Up to 2^24, f32 computes them exactly.
static double getLargestSum(linalg::LinalgOp op, const Epilogue &epilogue,
                            ArrayRef<Conversion> factors) {
  auto getMagnitude = [](ArrayRef<double> values) {
    return std::max(-*llvm::min_element(values), *llvm::max_element(values));
  };
  double sum = 1;
  for (const Conversion &factor : factors)
    sum *= std::max(
        double(factor.max) - *llvm::min_element(factor.zeroPoint.values),
        *llvm::max_element(factor.zeroPoint.values) - double(factor.min));
  for (auto [extent, iterator] :
       llvm::zip_equal(op.getStaticLoopRanges(), op.getIteratorTypesArray()))
    if (iterator == utils::IteratorType::reduction)
      sum *= ShapedType::isDynamic(extent) ? INFINITY : double(extent);
  if (Value init = op.getDpsInits()[0]; !isZeroInit(init)) {
    std::optional<StridedConstant> start = readConstant(init);
    std::vector<double> values =
        start ? start->gather<double>(start->getStoredAxes({}))
              : std::vector<double>();
    sum += values.empty() ? INFINITY : getMagnitude(values);
  }
  return sum + getMagnitude(epilogue.bias.values);
}

bool raiseIntegerProduct(ConversionBuilder &builder, linalg::LinalgOp op) {
  std::optional<Product> product = matchIntegerProduct(op);
  if (!product)
    return false;
  auto &[layer, factors] = *product;
  const LayerOperand &input = layer.operands[0], &weight = layer.operands[1];
  unsigned inputIndex = input.edge->getOperandNumber();
  Conversion &ofInput = factors[inputIndex], &ofWeight = factors[!inputIndex];
  Value init = op.getDpsInits()[0];
  Epilogue epilogue =
      findEpilogue(layer.result, getChannelAxes(layer), isZeroInit(init));
  bool staysInteger = !epilogue.end.getDefiningOp<DequantizeOp>();
  if (staysInteger && !dropsLowBits(epilogue.end) &&
      getLargestSum(op, epilogue, factors) > 0x1p24)
    return false;
  if (!staysInteger)
    splitScale(epilogue.scale, input.get(), weight.get(), ofInput, ofWeight);

  // A kernel adds a bias as integers only if it has exactly this scale.
  Conversion ofBias = NumberFormat::forStorage(32, /*isUnsigned=*/false);
  ofBias.scale = ofWeight.scale;
  for (double &scale : ofBias.scale.values)
    scale = float(scale) * float(ofInput.scale[0]);
  if (!ofBias.isValid())
    ofBias.scale = epilogue.scale;
  if (!ofWeight.scale.isUniform())
    ofWeight.scale.axes.assign(weight.role == OperandRole::Weight
                                   ? weight.layout.front()
                                   : weight.layout.back());

  builder.moveTo(op);
  std::array<Value, 2> inputs;
  inputs[inputIndex] = isConvolution(layer)
                           ? dequantizeImage(builder, input.get(), ofInput)
                           : dequantizeFactor(builder, input.get(), ofInput);
  inputs[!inputIndex] = dequantizeFactor(builder, weight.get(), ofWeight);
  Value result = createProduct(
      builder, op, inputs, createInit(builder, init, epilogue.bias, ofBias));
  for (Operation *view : epilogue.views) {
    builder.setInsertionPoint(view);
    result = cloneViews(builder, view, result);
  }
  if (staysInteger)
    result = createCast(builder, result, builder.getI32Type());
  epilogue.end.replaceAllUsesWith(result);
  return true;
}

} // namespace mlir::qgraph
