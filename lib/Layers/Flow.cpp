//===- Flow.cpp - Where a layer's values come from and go -----------------===//

#include "Layers/Flow.h"
#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Keeps each question cheap on a long chain of residual adds.
constexpr size_t kMaxFlowSteps = 32;

Producers mapProducers(ArrayRef<Layer> layers) {
  Producers producers;
  for (const Layer &layer : layers)
    for (Value result : layer.getResults())
      producers[result] = &layer;
  return producers;
}

SmallVector<Value, 2> getMovedTensors(Operation *op) {
  if (OpOperand *source = getRearranged(op))
    return {source->get()};
  if (isa_and_nonnull<AnnotateOp, QuantizeOp, DequantizeOp,
                      tensor::ExtractSliceOp, tensor::PadOp>(op))
    return {op->getOperand(0)};
  if (isa_and_nonnull<tensor::ConcatOp>(op))
    return op->getOperands();
  return llvm::map_to_vector<2>(
      getGatheredElements(op),
      [](tensor::ExtractOp element) -> Value { return element.getTensor(); });
}

static linalg::LinalgOp asMap(Operation *op) {
  auto map = dyn_cast_or_null<linalg::LinalgOp>(op);
  return map && isSimpleMap(map) ? map : nullptr;
}

/// The inputs of `map` that hold floats, and are no constants.
static SmallVector<Value, 2> getVaryingFloats(linalg::LinalgOp map) {
  llvm::SmallSetVector<Value, 2> inputs;
  for (Value input : map.getDpsInputs())
    if (isa<FloatType>(getElementTypeOrSelf(input)) && !isConstant(input) &&
        !readFill(input))
      inputs.insert(input);
  return inputs.takeVector();
}

/// The one value of a scalar that the body of `map` reads, if it has one.
static std::optional<double> readScalar(linalg::LinalgOp map, Value scalar) {
  while (
      isa_and_nonnull<arith::TruncFOp, arith::ExtFOp>(scalar.getDefiningOp()))
    scalar = scalar.getDefiningOp()->getOperand(0);
  OpOperand *input = getOperandOf(map, scalar);
  return input ? readFill(input->get()) : readUniform(scalar);
}

/// Whether the channels of a convolution are still the last axis that counts.
static bool endsInChannels(const Layer &convolution, ArrayRef<int64_t> shape) {
  while (shape.size() > 1 && shape.back() == 1)
    shape = shape.drop_back();
  return !shape.empty() &&
         shape.back() == getCanonicalResultShape(convolution).back();
}

/// Null unless `op` moves the elements of one tensor, or maps each.
static Value getOnlySource(Operation *op) {
  SmallVector<Value, 2> sources = getMovedTensors(op);
  if (linalg::LinalgOp map = asMap(op);
      sources.empty() && map && !matchClamp(op))
    sources = getVaryingFloats(map);
  return sources.size() == 1 ? sources.front() : nullptr;
}

/// Whether `value` comes from an argument or from integers, with no sum.
static bool mayBeMask(Value value) {
  for (size_t step = 0; step < kMaxFlowSteps; ++step) {
    Operation *op = value.getDefiningOp();
    if (Value source = getOnlySource(op))
      value = source;
    else
      return !op || (asMap(op) && getVaryingFloats(asMap(op)).empty());
  }
  return false;
}

/// The tensor to which `op` adds a mask, or null.
static Value getMaskedSource(Operation *op) {
  if (!isa_and_nonnull<arith::AddFOp>(matchBinary(op)))
    return nullptr;
  SmallVector<Value, 2> terms = getVaryingFloats(cast<linalg::LinalgOp>(op));
  llvm::erase_if(terms, mayBeMask);
  return terms.size() == 1 ? terms.front() : nullptr;
}

const Layer *findHead(Value value, const Producers &producers) {
  if (!isa<RankedTensorType>(value.getType()))
    return nullptr;
  ArrayRef<int64_t> shape = getShape(value);
  for (size_t step = 0; value && step < kMaxFlowSteps; ++step) {
    const Layer *layer = producers.lookup(value);
    if (layer && isProduct(*layer))
      return !isConvolution(*layer) || endsInChannels(*layer, shape) ? layer
                                                                     : nullptr;
    Operation *op = value.getDefiningOp();
    bool averages = layer && computes(*layer, Computation::Pool) &&
                    !layer->getTraits().takesMaximum;
    value = averages ? layer->operands.front().get() : getOnlySource(op);
    if (!value && op)
      value = getMaskedSource(op);
  }
  return nullptr;
}

const LayerOperand *
findAccumulatorSide(const Layer &add,
                    function_ref<bool(Value)> isQuantizedProduct) {
  for (const LayerOperand &operand : add.operands) {
    for (Value value = operand.get(); getOnlyUse(value);) {
      if (isQuantizedProduct(value))
        return &operand;
      OpOperand *source = getViewedOperand(value.getDefiningOp());
      if (!source)
        break;
      value = source->get();
    }
  }
  return nullptr;
}

/// The tensor of which `op` keeps some elements, with 0 for the others.
static Value getZeroedSource(Operation *op) {
  linalg::LinalgOp map = asMap(op);
  auto choice =
      map ? getYielded(map).getDefiningOp<arith::SelectOp>() : nullptr;
  for (int side = 1; choice && side <= 2; ++side)
    if (OpOperand *kept = getOperandOf(map, choice.getOperand(side));
        kept && readScalar(map, choice.getOperand(3 - side)) == 0.0)
      return kept->get();
  return nullptr;
}

const Layer *findSoftmax(Value value, const Producers &producers) {
  for (size_t step = 0; value && step < kMaxFlowSteps; ++step) {
    if (const Layer *layer = producers.lookup(value);
        layer && layer->result == value &&
        layer->getTraits().yieldsProbabilities)
      return layer;
    Operation *op = value.getDefiningOp();
    SmallVector<Value, 2> moved = getMovedTensors(op);
    value = moved.size() == 1 && !isa<tensor::PadOp>(op) ? moved.front()
                                                         : getZeroedSource(op);
  }
  return nullptr;
}

const Layer *findScoringMatmul(const Layer &softmax,
                               const Producers &producers) {
  SetVector<Value> values;
  values.insert(softmax.operands.front().get());
  for (size_t next = 0; next < std::min(values.size(), kMaxFlowSteps); ++next) {
    if (const Layer *layer = producers.lookup(values[next]);
        layer && isMatmul(*layer))
      return layer;
    Operation *op = values[next].getDefiningOp();
    values.insert_range(getMovedTensors(op));
    if (linalg::LinalgOp map = asMap(op))
      values.insert_range(getVaryingFloats(map));
  }
  return nullptr;
}

/// Whether the body selects a large constant, or multiplies by a negative one,
/// as in (1 - mask) * -10000.
static bool writesMask(linalg::LinalgOp map) {
  constexpr double kLarge = 1e3;
  for (Operation &step : map.getBlock()->without_terminator()) {
    if (!isa<arith::SelectOp, arith::MulFOp>(step) ||
        !isa<FloatType>(step.getResult(0).getType()))
      continue;
    for (Value operand : step.getOperands()) {
      double constant = readScalar(map, operand).value_or(0);
      if (isa<arith::MulFOp>(step) ? constant <= -kLarge
                                   : std::abs(constant) >= kLarge)
        return true;
    }
  }
  return false;
}

template <typename... Ops>
static bool bodyHas(linalg::LinalgOp map) {
  return llvm::any_of(*map.getBlock(), llvm::IsaPred<Ops...>);
}

/// Whether `value` comes from a map that `isWanted`, through moves and through
/// maps that `passes`, by the operands that `getSources` gives.
static bool
comesFrom(Value value, function_ref<bool(linalg::LinalgOp)> passes,
          function_ref<bool(linalg::LinalgOp)> isWanted,
          function_ref<SmallVector<Value>(linalg::LinalgOp)> getSources) {
  SetVector<Value> values;
  values.insert(value);
  for (size_t next = 0; next < std::min(values.size(), kMaxFlowSteps); ++next) {
    Operation *op = values[next].getDefiningOp();
    values.insert_range(getMovedTensors(op));
    linalg::LinalgOp map = asMap(op);
    if (!map || !passes(map))
      continue;
    if (isWanted(map))
      return true;
    values.insert_range(getSources(map));
  }
  return false;
}

bool holdsFiniteMask(Value value) {
  // The others turn a mask into an ordinary number.
  auto keepsMask = [](linalg::LinalgOp map) {
    return !matchClamp(map) && !bodyHas<math::ExpOp, math::TanhOp>(map);
  };
  return comesFrom(value, keepsMask, writesMask, getVaryingFloats);
}

bool passesTanh(Value value) {
  return comesFrom(
      value, [](linalg::LinalgOp) { return true; }, bodyHas<math::TanhOp>,
      getVaryingFloats);
}

bool isRoundedFloat(Value value) {
  auto keepsNumber = [](linalg::LinalgOp map) {
    return getGatheredElements(map).empty() &&
           !getElementTypeOrSelf(map->getResult(0)).isInteger(1);
  };
  return comesFrom(value, keepsNumber,
                   bodyHas<arith::FPToSIOp, arith::FPToUIOp>,
                   [](linalg::LinalgOp map) { return map.getDpsInputs(); });
}

namespace {
struct Destinations {
  /// Whether elements reach an op that was looked for, and anything else.
  bool wanted = false, other = false;
};
} // namespace

template <typename... Wanted>
static Destinations findDestinations(Value value) {
  Destinations found;
  SetVector<Value> values;
  values.insert(value);
  for (size_t next = 0; next < values.size(); ++next) {
    for (OpOperand &use : values[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<tensor::ExtractOp>(user))
        user = user->getParentOp();
      if (!readsElements(use))
        continue;
      linalg::LinalgOp map = asMap(user);
      // The logarithm of a softplus or a log-softmax is that of a large sum.
      bool passes =
          map ? !bodyHas<math::ExpOp>(map) : !getMovedTensors(user).empty();
      if (map && passes && bodyHas<Wanted...>(map))
        found.wanted = true;
      else if (passes && values.size() < kMaxFlowSteps)
        values.insert(user->getResult(0));
      else
        found.other = true;
    }
  }
  return found;
}

bool feedsIndices(Value value) {
  return findDestinations<arith::FPToSIOp, arith::FPToUIOp>(value).wanted;
}

bool feedsLogarithm(Value value) {
  return findDestinations<math::LogOp, math::Log2Op, math::Log10Op>(value)
      .wanted;
}

bool mustStayPositive(Value value) {
  return feedsLogarithm(value) ||
         findDestinations<math::SqrtOp, math::RsqrtOp>(value).wanted;
}

bool feedsOnlySines(Value value) {
  Destinations found =
      findDestinations<math::SinOp, math::CosOp, math::TanOp>(value);
  return found.wanted && !found.other;
}

} // namespace mlir::qgraph
