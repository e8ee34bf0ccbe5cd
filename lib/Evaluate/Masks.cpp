//===- Masks.cpp - Arguments that hide positions --------------------------===//
//
// An argument is taken to be all 0, and then all 1. Each tensor that depends on
// it gets the set of values that its elements may then have. Any other float
// counts as 0, and any other integer as 0 or 1.
//
//===----------------------------------------------------------------------===//

#include "Evaluate/Masks.h"
#include "Analysis/ScalarProgram.h"
#include "Analysis/Views.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Layers/Flow.h"
#include "qgraph/Kind.h"
#include "qgraph/Matching.h"

#include <set>

namespace mlir::qgraph {

namespace {
using Possible = SmallVector<double, 4>;

class MaskFlow {
public:
  MaskFlow(BlockArgument argument, double value) {
    auto isEarlier = [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    };
    std::set<Operation *, decltype(isEarlier)> pending(isEarlier);
    auto addReaders = [&](Value tensor) {
      for (Operation *user : tensor.getUsers())
        pending.insert(argument.getOwner()->findAncestorOpInBlock(*user));
    };
    known[argument] = {value};
    addReaders(argument);
    while (!pending.empty()) {
      Operation *op = pending.extract(pending.begin()).value();
      if (auto map = dyn_cast<linalg::LinalgOp>(op); map && isSimpleMap(map))
        visitMap(map);
      else
        for (Value source : getMovedTensors(op))
          if (reaches(source))
            known.insert({op->getResult(0), get(source)});
      if (op->getNumResults() == 1 && reaches(op->getResult(0)))
        addReaders(op->getResult(0));
    }
  }

  bool reaches(Value tensor) const { return known.contains(tensor); }
  bool hidesAllOf(Value tensor) const {
    constexpr double kHidden = -1e3;
    return reaches(tensor) && *llvm::max_element(known.at(tensor)) <= kHidden;
  }

private:
  Possible get(Value value) const {
    for (const auto *values : {&known, &others})
      if (auto found = values->find(value); found != values->end())
        return found->second;
    if (std::optional<double> uniform = readFill(value))
      return {*uniform};
    return isa<FloatType>(getElementTypeOrSelf(value)) ? Possible{0}
                                                       : Possible{0, 1};
  }

  void visitScalar(Operation *op) {
    constexpr size_t kMostValues = 8;
    if (auto element = dyn_cast<tensor::ExtractOp>(op)) {
      if (reaches(element.getTensor()))
        known.insert({element.getResult(), get(element.getTensor())});
      return;
    }
    ScalarFunction function = getScalarFunction(op);
    if (!function || op->getNumResults() != 1)
      return;
    SmallVector<Possible> tuples(1);
    for (Value operand : op->getOperands()) {
      SmallVector<Possible> longer;
      for (double value : get(operand))
        for (const Possible &tuple : tuples)
          longer.emplace_back(tuple).push_back(value);
      tuples = std::move(longer);
    }
    Possible results;
    for (const Possible &tuple : tuples) {
      std::optional<double> result = function(tuple);
      if (!result || std::isnan(*result))
        return;
      if (!llvm::is_contained(results, *result))
        results.push_back(*result);
    }
    bool depends =
        llvm::any_of(op->getOperands(), [&](Value x) { return reaches(x); });
    if (results.size() <= kMostValues)
      (depends ? known : others).insert({op->getResult(0), results});
  }

  void visitMap(linalg::LinalgOp map) {
    for (OpOperand *input : map.getDpsInputOperands())
      (reaches(input->get()) ? known : others)
          .insert({map.getMatchingBlockArgument(input), get(input->get())});
    for (Operation &step : map.getBlock()->without_terminator())
      visitScalar(&step);
    if (Value yielded = map.getBlock()->back().getOperand(0); reaches(yielded))
      known.insert({map->getResult(0), get(yielded)});
  }

  /// Only what depends on the argument.
  DenseMap<Value, Possible> known;
  /// Scalars that do not.
  DenseMap<Value, Possible> others;
};
} // namespace

SmallVector<Mask, 1> findMasks(func::FuncOp function, ArrayRef<Layer> layers) {
  SmallVector<Value> scores;
  for (const Layer &layer : layers)
    if (layer.getTraits().takesMaximum)
      scores.push_back(layer.operands.front().get());
  SmallVector<Mask, 1> masks;
  for (BlockArgument argument : function.getArguments()) {
    if (scores.empty() || !function.getBody().hasOneBlock() ||
        isOverwritten(function, argument.getArgNumber()))
      continue;
    MaskFlow zeros(argument, 0), ones(argument, 1);
    const Value *hidden = llvm::find_if(scores, [&](Value tensor) {
      return zeros.reaches(tensor) && ones.reaches(tensor) &&
             zeros.hidesAllOf(tensor) != ones.hidesAllOf(tensor);
    });
    if (hidden != scores.end())
      masks.push_back(
          {argument.getArgNumber(), ones.hidesAllOf(*hidden) ? 1.0 : 0.0});
  }
  return masks;
}

SmallVector<bool> Mask::findVisible(const HostTensor &tensor) const {
  SmallVector<bool> visible;
  for (int64_t index : llvm::seq(getNumElements(tensor.shape))) {
    double value = getElement(tensor, index);
    if (value != 0 && value != 1)
      return {};
    visible.push_back(value != hiding);
  }
  return visible;
}

} // namespace mlir::qgraph
