//===- Softmax.cpp - Recognizes softmax in any decomposition --------------===//
//
// Each value after the input gets a meaning, until one means
// exp(x - max) / sum(exp(x - max)).
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/OpQueue.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

namespace mlir::qgraph {

namespace {
enum class Meaning { None, Input, Max, Shifted, Exp, Sum, InverseSum, Softmax };

struct Fact {
  Meaning meaning = Meaning::None;
  /// For each axis, the input's axis that it runs along, or -1.
  SmallVector<int64_t> axes;
};

/// What is known of the tensors so far.
using Facts = DenseMap<Value, Fact>;
} // namespace

/// Only unit axes may come and go.
static Fact visitReshape(Operation *op, const Facts &facts) {
  Fact source = facts.lookup(op->getOperand(0));
  SmallVector<int64_t> kept;
  for (auto [axis, size] : llvm::zip(source.axes, getShape(op->getOperand(0))))
    if (size != 1)
      kept.push_back(axis);
  ArrayRef<int64_t> shape = getShape(op->getResult(0)), rest = kept;
  if (shape.size() - llvm::count(shape, 1) != kept.size())
    return {};
  return {source.meaning, llvm::map_to_vector(shape, [&](int64_t size) {
            return size == 1 ? -1 : rest.consume_front();
          })};
}

static Meaning visitScalar(Operation *op, ArrayRef<Meaning> x,
                           function_ref<double(unsigned)> getConstant) {
  using M = Meaning;
  auto are = [&](M a, M b) { return x[0] == a && x[1] == b; };
  auto include = [&](M a, M b) { return are(a, b) || are(b, a); };
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return x[0];
  if (isa<arith::MaximumFOp, arith::MaxNumFOp>(op) &&
      (include(M::Input, M::Max) ||
       (include(M::Max, M::None) && getConstant(x[0] == M::Max) <= -FLT_MAX)))
    return M::Max;
  if (isa<arith::SubFOp>(op) && are(M::Input, M::Max))
    return M::Shifted;
  if (isa<math::ExpOp>(op) && (x[0] == M::Shifted || x[0] == M::Input))
    return M::Exp;
  if (isa<arith::AddFOp>(op) && include(M::Exp, M::Sum))
    return M::Sum;
  if (isa<arith::DivFOp>(op) && x[1] == M::Sum && getConstant(0) == 1)
    return M::InverseSum;
  if ((isa<arith::DivFOp>(op) && are(M::Exp, M::Sum)) ||
      (isa<arith::MulFOp>(op) && include(M::Exp, M::InverseSum)))
    return M::Softmax;
  return M::None;
}

static Fact visitLinalg(linalg::LinalgOp op, const Facts &facts) {
  if (!op || !op.hasPureTensorSemantics() || op->getNumResults() == 0)
    return {};
  DenseMap<Value, Meaning> meanings;
  SmallVector<int64_t> axisOfLoop(op.getNumLoops(), -1);
  for (OpOperand *input : op.getDpsInputOperands()) {
    Fact fact = facts.lookup(input->get());
    meanings[op.getMatchingBlockArgument(input)] = fact.meaning;
    for (auto [axis, expr] :
         llvm::zip(fact.axes, op.getMatchingIndexingMap(input).getResults())) {
      if (axis < 0)
        continue;
      // Loops and the input's axes must correspond one to one.
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (!loop)
        return {};
      int64_t &known = axisOfLoop[loop.getPosition()];
      if (known != axis && (known >= 0 || llvm::is_contained(axisOfLoop, axis)))
        return {};
      known = axis;
    }
  }
  OpOperand *init = op.getDpsInitOperand(0);
  if (op.getNumReductionLoops() != 0)
    meanings[op.getMatchingBlockArgument(init)] =
        readUniform(init->get()) == 0.0 ? Meaning::Sum : Meaning::Max;

  for (Operation &step : op.getBlock()->without_terminator()) {
    auto operands = llvm::map_to_vector(
        step.getOperands(), [&](Value x) { return meanings.lookup(x); });
    if (step.getNumResults() == 1)
      meanings[step.getResult(0)] =
          visitScalar(&step, operands, [&](unsigned index) {
            Value x = step.getOperand(index);
            OpOperand *input = getOperandOf(op, x);
            return readUniform(input ? input->get() : x).value_or(NAN);
          });
  }
  Fact result{meanings.lookup(getYielded(op)), {}};
  for (AffineExpr expr : op.getMatchingIndexingMap(init).getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(expr);
    result.axes.push_back(loop ? axisOfLoop[loop.getPosition()] : -1);
  }
  return result;
}

/// The ops from `first` to the one that gives a softmax of `input`, or none.
static SmallVector<Operation *> findDecomposition(Operation *first,
                                                  Value input) {
  Facts facts;
  facts[input].meaning = Meaning::Input;
  for (auto [axis, size] : llvm::enumerate(getShape(input)))
    facts[input].axes.push_back(size == 1 ? -1 : int64_t(axis));
  SmallVector<Operation *> ops;
  OpQueue queue(first);
  while (Operation *op = queue.pop()) {
    Fact fact = isReshape(op)
                    ? visitReshape(op, facts)
                    : visitLinalg(dyn_cast<linalg::LinalgOp>(op), facts);
    if (fact.meaning == Meaning::None)
      continue;
    facts[op->getResult(0)] = fact;
    if (fact.meaning == Meaning::Input)
      continue;
    ops.push_back(op);
    if (fact.meaning == Meaning::Softmax)
      return ops;
    queue.pushReaders(op->getResult(0));
  }
  return {};
}

std::optional<Layer> matchSoftmax(Operation *op) {
  if (!isa<linalg::SoftmaxOp, linalg::LinalgOp>(op) ||
      op->getNumResults() == 0 || !isF32Tensor(op->getOperand(0)))
    return std::nullopt;
  Value input = op->getOperand(0);
  Layer layer = createLayer("softmax", op);
  layer.ops = isa<linalg::SoftmaxOp>(op) ? SmallVector<Operation *>{op}
                                         : findDecomposition(op, input);
  if (layer.ops.empty() || !isF32Tensor(layer.ops.back()->getResult(0)))
    return std::nullopt;

  layer.result = layer.ops.back()->getResult(0);
  addReadsOf(input, layer);
  return layer;
}

void addSoftmaxKind(KindRegistry &kinds) {
  KindTraits traits;
  traits.computation = Computation::Normalization;
  traits.takesMaximum = true;
  traits.yieldsProbabilities = true;
  // The input stays float, since a mask would ruin its range.
  traits.annotator = annotateResults;
  traits.readsFloats = true;
  traits.worth = Worth::IfReadersRoundAlike;
  cantFail(kinds.add("softmax", traits));
}

} // namespace mlir::qgraph
