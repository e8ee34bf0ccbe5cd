//===- WeightArguments.cpp - Arguments that are weights -------------------===//

#include "Dialect/QGraph/WeightArguments.h"

#include "Dialect/Common.h"
#include "qgraph/Dialect/QGraph.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

StringRef getArgumentName(BlockArgument argument) {
  auto function = cast<func::FuncOp>(argument.getOwner()->getParentOp());
  auto name =
      function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr);
  return name ? name.getValue() : "";
}

std::optional<unsigned> findOverwritingResult(func::FuncOp function,
                                              unsigned argument) {
  for (unsigned result : llvm::seq(function.getNumResults()))
    if (auto alias =
            function.getResultAttrOfType<IntegerAttr>(result, kAliasesAttr);
        alias && alias.getValue() == argument)
      return result;
  return std::nullopt;
}

bool overwritesState(func::FuncOp function) {
  return llvm::any_of(llvm::seq(function.getNumResults()), [&](unsigned index) {
    return function.getResultAttr(index, kAliasesAttr) != nullptr;
  });
}

/// By the conventions of PyTorch, Flax and Keras.
static bool isNamedLikeParameter(StringRef name) {
  StringRef last = name.rsplit('.').second;
  return name.contains(".experts.") || last.ends_with("weight") ||
         last.ends_with("bias") || last.starts_with("weight_") ||
         last.starts_with("bias_") ||
         llvm::is_contained({"running_mean", "running_var", "kernel",
                             "embedding", "gamma", "beta"},
                            last);
}

SmallVector<BlockArgument> findWeightArguments(func::FuncOp function) {
  llvm::StringSet<> listed;
  if (auto names = function->getAttrOfType<ArrayAttr>(kWeightsAttr))
    listed.insert_range(names.getAsValueRange<StringAttr>());
  return llvm::filter_to_vector(function.getArguments(), [&](BlockArgument it) {
    StringRef name = getArgumentName(it);
    return (listed.contains(name) || isNamedLikeParameter(name)) &&
           !it.use_empty() && !isOverwritten(function, it.getArgNumber()) &&
           llvm::none_of(it.getUsers(), llvm::IsaPred<WeightQuantizeOp>);
  });
}

void pruneWeightNames(func::FuncOp function) {
  auto names =
      dyn_cast_if_present<ArrayAttr>(function->removeAttr(kWeightsAttr));
  if (!names)
    return;
  llvm::StringSet<> left;
  left.insert_range(llvm::map_range(function.getArguments(), getArgumentName));
  auto kept = llvm::filter_to_vector(names, [&](Attribute name) {
    return left.contains(cast<StringAttr>(name).getValue());
  });
  if (!kept.empty())
    function->setAttr(kWeightsAttr, ArrayAttr::get(names.getContext(), kept));
}

} // namespace mlir::qgraph
