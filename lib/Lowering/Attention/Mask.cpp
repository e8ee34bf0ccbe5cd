//===- Mask.cpp - The mask as the kernel of attention takes it ------------===//

#include "Lowering/Attention/Mask.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Lowering/Reference/ScalarCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::qgraph {

using Predicate = arith::CmpIPredicate;

namespace {
/// A key is seen where `source` is `keepsIf`.
struct KeyCondition {
  Broadcast source;
  bool keepsIf;
};

/// A key is seen where `position predicate limit`. Without a predicate, the
/// limit is a condition on the query alone.
struct KeyBound {
  KeyCondition limit;
  std::optional<Predicate> predicate;
};

} // namespace

/// The scalar op that gives each element, if an elementwise op computes them.
static Operation *findLastStep(const Broadcast &result) {
  linalg::LinalgOp op = asElementwise(result.tensor.getDefiningOp());
  return op ? getYielded(op).getDefiningOp() : nullptr;
}

/// A bias of `select(condition, 0, hidden)` as that condition.
static std::optional<MaskTerm> raiseToCondition(const MaskTerm &term) {
  if (term.isCondition())
    return term;
  const Broadcast &bias = term.source;
  auto select = dyn_cast_or_null<arith::SelectOp>(findLastStep(bias));
  if (term.factor != 1 || !select)
    return std::nullopt;
  std::optional<Broadcast> condition = bias.findInput(select.getCondition());
  double kept = bias.findConstant(select.getTrueValue()).value_or(NAN);
  double hidden = bias.findConstant(select.getFalseValue()).value_or(NAN);
  bool keepsIf = kept == 0;
  if (!keepsIf)
    std::swap(kept, hidden);
  if (!condition || kept != 0 || !(hidden <= -kMaskMagnitude))
    return std::nullopt;
  return MaskTerm{*condition, 1, float(hidden), keepsIf};
}

/// Splits a condition into those that must all hold.
static SmallVector<KeyCondition> findConjuncts(const KeyCondition &whole) {
  constexpr size_t kMostConjuncts = 16;
  SmallVector<KeyCondition> conjuncts, pending = {whole};
  while (!pending.empty()) {
    KeyCondition condition = pending.pop_back_val();
    const Broadcast &source = condition.source;
    Operation *logic = findLastStep(source);
    bool keepsIf = condition.keepsIf;
    if (!isa_and_nonnull<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(logic) ||
        conjuncts.size() + pending.size() >= kMostConjuncts) {
      conjuncts.push_back(condition);
      continue;
    }
    std::optional<Broadcast> lhs = source.findInput(logic->getOperand(0));
    std::optional<Broadcast> rhs = source.findInput(logic->getOperand(1));
    if (isa<arith::XOrIOp>(logic) && lhs &&
        source.findConstant(logic->getOperand(1)).value_or(0) != 0)
      pending.push_back({*lhs, !keepsIf});
    else if (lhs && rhs &&
             (keepsIf ? isa<arith::AndIOp>(logic) : isa<arith::OrIOp>(logic)))
      pending.append({{*lhs, keepsIf}, {*rhs, keepsIf}});
    else
      conjuncts.push_back(condition);
  }
  return conjuncts;
}

/// Whether each element is the position of its key.
static bool countsKeys(const Broadcast &numbers) {
  auto op = numbers.tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || !isSimpleMap(op) || !op.getIndexingMapsArray().back().isIdentity())
    return false;
  Value number = getYielded(op);
  if (auto cast = number.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getType().isInteger() &&
      cast.getType().getIntOrFloatBitWidth() >= 32)
    number = cast.getIn();
  auto index = number.getDefiningOp<linalg::IndexOp>();
  return index && numbers.axes[index.getDim()] == numbers.columnAxis();
}

static std::optional<KeyBound> findBound(const KeyCondition &condition) {
  const Broadcast &source = condition.source;
  if (!source.variesAlong(source.rowAxis()))
    return std::nullopt;
  if (!source.variesAlong(source.columnAxis()))
    return KeyBound{condition, std::nullopt};
  auto step = dyn_cast_or_null<arith::CmpIOp>(findLastStep(source));
  if (!step)
    return std::nullopt;
  std::optional<Broadcast> keys = source.findInput(step.getLhs());
  std::optional<Broadcast> limit = source.findInput(step.getRhs());
  if (!keys || !limit)
    return std::nullopt;
  Predicate predicate = condition.keepsIf
                            ? step.getPredicate()
                            : arith::invertPredicate(step.getPredicate());
  // Each predicate, and the one that says the same of swapped operands.
  constexpr std::pair<Predicate, Predicate> kOrders[] = {
      {Predicate::slt, Predicate::sgt},
      {Predicate::sle, Predicate::sge},
      {Predicate::sgt, Predicate::slt},
      {Predicate::sge, Predicate::sle}};
  bool isSwapped = !countsKeys(*keys);
  if (isSwapped)
    std::swap(keys, limit);
  if (!countsKeys(*keys) || limit->variesAlong(source.columnAxis()) ||
      !limit->variesAlong(source.rowAxis()))
    return std::nullopt;
  for (auto [order, swapped] : kOrders)
    if (order == predicate)
      return KeyBound{{*limit, true}, isSwapped ? swapped : order};
  return std::nullopt;
}

/// The first and the last key of each query.
static Broadcast buildBounds(ImplicitLocOpBuilder &outer,
                             ArrayRef<KeyBound> bounds) {
  auto inputs = llvm::map_to_vector(
      bounds, [](const KeyBound &bound) { return bound.limit.source; });
  size_t column = findVaryingAxes(inputs).size();
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange limits) -> Value {
    auto number = [&](int64_t value) -> Value {
      return arith::ConstantIntOp::create(b, value, 64);
    };
    Value first = number(0), last = number(INT64_MAX), none = number(-1);
    for (auto [bound, element] : llvm::zip(bounds, limits)) {
      if (!bound.predicate) {
        last = bound.limit.keepsIf
                   ? arith::SelectOp::create(b, element, last, none)
                   : arith::SelectOp::create(b, element, none, last);
        continue;
      }
      // Within these, adding or subtracting 1 cannot overflow.
      Value limit = convertScalarToDtype(b, b.getLoc(), element, b.getI64Type(),
                                         /*isUnsignedCast=*/false);
      limit = arith::MinSIOp::create(b, arith::MaxSIOp::create(b, limit, none),
                                     number(INT64_MAX - 1));
      if (bound.predicate == Predicate::slt)
        limit = arith::AddIOp::create(b, limit, none);
      if (bound.predicate == Predicate::sgt)
        limit = arith::SubIOp::create(b, limit, none);
      if (bound.predicate == Predicate::slt ||
          bound.predicate == Predicate::sle)
        last = arith::MinSIOp::create(b, last, limit);
      else
        first = arith::MaxSIOp::create(b, first, limit);
    }
    Value isLast = arith::IndexCastOp::create(
        b, b.getI1Type(), linalg::IndexOp::create(b, column));
    return arith::SelectOp::create(b, isLast, last, first);
  };
  return combine(outer, inputs, outer.getI64Type(), body, /*columns=*/2);
}

/// 0 where all conditions hold, and `hidden` elsewhere.
static Broadcast buildBias(ImplicitLocOpBuilder &outer,
                           ArrayRef<KeyCondition> conditions, float hidden) {
  auto body = [&](ImplicitLocOpBuilder &b, ValueRange elements) {
    Value bias = createFloat(b, 0), low = createFloat(b, hidden);
    for (auto [condition, holds] : llvm::zip(conditions, elements))
      bias = condition.keepsIf ? arith::SelectOp::create(b, holds, bias, low)
                               : arith::SelectOp::create(b, holds, low, bias);
    return bias;
  };
  return combine(
      outer,
      llvm::map_to_vector(conditions, std::mem_fn(&KeyCondition::source)),
      outer.getF32Type(), body);
}

static Broadcast buildScaled(ImplicitLocOpBuilder &outer,
                             const MaskTerm &term) {
  if (term.factor == 1)
    return term.source;
  return combine(outer, term.source, outer.getF32Type(),
                 [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
                   return arith::MulFOp::create(
                       b, x[0], createFloat(b, float(term.factor)));
                 });
}

std::optional<KernelMask> buildMask(ImplicitLocOpBuilder &b,
                                    const Scores &scores) {
  KernelMask mask;
  mask.hidden = scores.floor;
  SmallVector<Broadcast> biases;
  SmallVector<KeyBound> bounds;
  for (const MaskTerm &term : scores.terms) {
    std::optional<MaskTerm> raised = raiseToCondition(term);
    // Two finite fills add up to less than one, unless the last replaces the
    // score. That shows in a query from which all keys are hidden.
    bool replaces =
        raised && (scores.terms.size() == 1 || raised->hidden == -INFINITY ||
                   (term.isCondition() && &term == &scores.terms.back()));
    if (!raised || (!replaces && !term.isCondition())) {
      biases.push_back(buildScaled(b, term));
      continue;
    }
    float hidden = raised->hidden.value_or(-INFINITY);
    if (replaces)
      mask.hidden = std::max(mask.hidden, hidden);
    SmallVector<KeyCondition> others;
    for (const KeyCondition &condition :
         findConjuncts({raised->source, raised->keepsIf})) {
      std::optional<KeyBound> bound = findBound(condition);
      if (replaces && bound &&
          (bounds.empty() ||
           bounds.front().limit.source.frame == condition.source.frame))
        bounds.push_back(*bound);
      else
        others.push_back(condition);
    }
    if (!others.empty())
      biases.push_back(buildBias(b, others, hidden));
  }

  for (const Broadcast &bias : biases) {
    std::optional<int64_t> repeats = bias.countRepeats();
    if (!repeats || !bias.variesAlong(bias.columnAxis()) || biases.size() > 2)
      return std::nullopt;
    mask.biases.push_back(toCanonical(b, bias.tensor, bias.getLayout()));
    mask.biasRepeats.push_back(int32_t(*repeats));
  }
  if (bounds.empty())
    return mask;
  Broadcast limits = buildBounds(b, bounds);
  std::optional<int64_t> repeats = limits.countRepeats();
  if (!repeats)
    return std::nullopt;
  mask.bounds = toCanonical(b, limits.tensor, limits.getLayout());
  mask.boundsRepeats = int32_t(*repeats);
  return mask;
}

} // namespace mlir::qgraph
