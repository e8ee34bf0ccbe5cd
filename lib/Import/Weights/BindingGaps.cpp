//===- BindingGaps.cpp - What binding leaves on both sides ----------------===//

#include "Import/Weights/BindingGaps.h"

#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Formats/Checkpoints/Checkpoint.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::qgraph {

Location getArgumentLoc(BlockArgument argument) {
  return argument.getLoc()->findInstanceOf<FileLineColLoc>()
             ? argument.getLoc()
             : argument.getOwner()->getParentOp()->getLoc();
}

/// Whether `value`, or a view or cast of it, is an operand of a product.
static bool isMultiplied(Value value) {
  SmallVector<Operation *> users(value.getUsers());
  DenseSet<Operation *> visited;
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    StringRef name = user->getName().getStringRef();
    if (name == "tosa.matmul" || name == "tosa.mul" || name.contains("conv") ||
        containsOp(user, llvm::IsaPred<arith::MulFOp>))
      return true;
    auto loops = dyn_cast<linalg::LinalgOp>(user);
    bool hasOneInput = loops ? loops.getNumDpsInputs() == 1
                             : llvm::count_if(user->getOperandTypes(),
                                              llvm::IsaPred<TensorType>) == 1;
    if (hasOneInput && user->getNumResults() == 1 &&
        isa<TensorType>(user->getResultTypes().front()) &&
        visited.insert(user).second)
      llvm::append_range(users, user->getUsers());
  }
  return false;
}

void BindingGaps::addBound(BlockArgument argument, const WeightSource &weight) {
  // A graph that takes codes as integers has its own way to scale them.
  if (!isa<FloatType>(getElementTypeOrSelf(argument)))
    return;
  bound.emplace_back(argument, &weight);
  if (isMultiplied(argument))
    multiplied.insert(&weight);
}

void BindingGaps::addUnbound(BlockArgument argument, bool isWeight) {
  unboundNames.push_back(getArgumentName(argument));
  if (isWeight)
    missing.push_back(argument);
}

/// The candidate that `name` misspells or differs from by a prefix such as
/// "model.", or an empty string.
static StringRef findCloseName(StringRef name, ArrayRef<StringRef> candidates) {
  auto extends = [](StringRef longer, StringRef shorter) {
    return longer.consume_back(shorter) && longer.ends_with(".");
  };
  unsigned limit = std::clamp<size_t>(name.size() / 3, 1, 3);
  unsigned best = limit + 1;
  StringRef closest;
  for (StringRef candidate : candidates) {
    unsigned distance = extends(name, candidate) || extends(candidate, name)
                            ? 0
                            : name.edit_distance_insensitive(
                                  candidate, /*AllowReplacements=*/true, limit);
    if (distance < best) {
      best = distance;
      closest = candidate;
    }
  }
  return closest;
}

constexpr size_t kMaxListed = 5;

static std::string listFew(ArrayRef<std::string> names) {
  std::string list = llvm::join(names.take_front(kMaxListed), ", ");
  if (names.size() > kMaxListed)
    list += " and " + std::to_string(names.size() - kMaxListed) + " more";
  return list;
}

std::string BindingGaps::listUnused() const {
  SmallVector<std::string> names;
  size_t numClose = 0;
  for (const CheckpointTensor &weight : checkpoint.getTensors()) {
    if (weight.isUsed)
      continue;
    std::string name = quote(weight.entry.name);
    StringRef close = numClose < kMaxListed
                          ? findCloseName(weight.entry.name, unboundNames)
                          : "";
    if (close.empty())
      names.push_back(name);
    else
      names.insert(names.begin() + numClose++,
                   name + " (did you mean " + quote(close) + "?)");
  }
  return listFew(names);
}

LogicalResult BindingGaps::check(bool allowsMissing) const {
  if (!missing.empty() && !allowsMissing) {
    auto names = llvm::map_to_vector(missing, [](BlockArgument argument) {
      return quote(getArgumentName(argument));
    });
    InFlightDiagnostic error = emitError(getArgumentLoc(missing.front()));
    error << "missing from '" << path << "': " << listFew(names)
          << ", which the graph reads; to bind the rest from another "
             "checkpoint, pass partial=true";
    if (std::string unused = listUnused(); !unused.empty())
      error.attachNote(loc) << "its unused tensors are " << unused;
    return error;
  }
  std::vector<BoundWeight> weights;
  for (auto [argument, source] : bound) {
    // A vector is the gain of a norm, to which smoothing may add a bias.
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    bool needsBias =
        (type && type.getRank() == 1) || multiplied.contains(source);
    for (const WeightSource::Piece &piece : source->pieces)
      weights.push_back({piece.name, needsBias, multiplied.contains(source)});
  }
  if (llvm::Error error = checkUnusedTensors(checkpoint, weights))
    return emitError(loc) << "the checkpoint needs another graph: "
                          << toString(std::move(error));
  return success();
}

} // namespace mlir::qgraph
