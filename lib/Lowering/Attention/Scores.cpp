//===- Scores.cpp - From a product to the input of a softmax --------------===//

#include "Lowering/Attention/Scores.h"
#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

namespace mlir::qgraph {

/// Models fill masked scores with numbers from here down.
static constexpr double kHighestFill = -1e4;

namespace {
/// Applies the scalar ops of one elementwise op to the equation.
class ScoreReader {
public:
  ScoreReader(Scores &scores, linalg::LinalgOp op)
      : scores(scores), result(Broadcast::whole(op->getResult(0))) {}

  /// `score` is the operand of `step` that holds the scores so far.
  bool read(Operation *step, unsigned score);

private:
  bool multiply(double factor);
  bool add(Value scalar, double factor);
  bool select(arith::SelectOp step, bool keepsIf);

  Scores &scores;
  const Broadcast result;
};
} // namespace

bool ScoreReader::multiply(double factor) {
  if (!std::isnormal(float(factor)) ||
      llvm::any_of(scores.terms, std::mem_fn(&MaskTerm::isCondition)))
    return false;
  scores.scale *= factor;
  scores.cap *= std::abs(factor);
  for (MaskTerm &term : scores.terms)
    term.factor *= factor;
  return true;
}

bool ScoreReader::add(Value scalar, double factor) {
  if (result.findConstant(scalar) == 0.0)
    return true;
  std::optional<Broadcast> bias = result.findInput(scalar);
  if (bias)
    scores.terms.push_back({*bias, factor});
  return bias.has_value();
}

bool ScoreReader::select(arith::SelectOp step, bool keepsIf) {
  std::optional<Broadcast> condition = result.findInput(step.getCondition());
  std::optional<double> fill =
      result.findConstant(keepsIf ? step.getFalseValue() : step.getTrueValue());
  if (!condition || !fill || !(*fill <= kHighestFill))
    return false;
  // The kernel adds the fill, so it needs one that swallows any score.
  float hidden = *fill <= -kMaskMagnitude ? float(*fill) : -FLT_MAX;
  scores.terms.push_back({*condition, 1, hidden, keepsIf});
  return true;
}

bool ScoreReader::read(Operation *step, unsigned score) {
  if (scores.floor != -INFINITY)
    return false;
  if (auto choice = dyn_cast<arith::SelectOp>(step))
    return score != 0 && select(choice, /*keepsIf=*/score == 1);
  if (isa<math::TanhOp>(step)) {
    bool isFirst = scores.cap == 0 && scores.terms.empty();
    scores.cap = 1;
    return isFirst;
  }
  if (step->getNumOperands() != 2)
    return false;
  Value other = step->getOperand(1 - score);
  if (isa<arith::AddFOp>(step))
    return add(other, 1);
  if (isa<arith::SubFOp>(step))
    return score == 0 && add(other, -1);
  double constant = result.findConstant(other).value_or(NAN);
  if (isa<arith::MulFOp>(step))
    return multiply(constant);
  if (isa<arith::DivFOp>(step))
    return score == 0 && multiply(1 / constant);
  scores.floor = float(constant);
  return isa<arith::MaximumFOp>(step) && constant <= -kMaskMagnitude;
}

/// Whether the equation can take in the elementwise op that has this use.
static bool readElementwise(Scores &scores, OpOperand &use) {
  linalg::LinalgOp op = asElementwise(use.getOwner());
  if (!op || !isPointwise(op, &use) || !isMemoryEffectFree(op))
    return false;
  ScoreReader reader(scores, op);
  for (Value score = op.getMatchingBlockArgument(&use); score.hasOneUse();) {
    OpOperand &next = *score.use_begin();
    if (isa<linalg::YieldOp>(next.getOwner()))
      return true;
    if (!reader.read(next.getOwner(), next.getOperandNumber()))
      break;
    score = next.getOwner()->getResult(0);
  }
  return false;
}

bool regroupsScores(Operation *op, qkernel::MatmulOp product) {
  ValueRange sizes = getGivenSizes(op);
  if (sizes.size() < 2)
    return regroupsMatrices(op);
  return isSizeOf(sizes[sizes.size() - 2], product.getLhs(), 2) &&
         isSizeOf(sizes.back(), product.getRhs(), 1);
}

Scores followScores(Scores scores) {
  while (OpOperand *use = getOnlyUse(scores.value)) {
    Scores longer = scores;
    if (!regroupsScores(use->getOwner(), scores.product) &&
        !readElementwise(longer, *use))
      break;
    longer.value = use->getOwner()->getResult(0);
    scores = std::move(longer);
  }
  return scores;
}

} // namespace mlir::qgraph
