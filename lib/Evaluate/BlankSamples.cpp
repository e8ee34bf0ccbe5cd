//===- BlankSamples.cpp - Samples that cannot calibrate -------------------===//

#include "Dialect/QGraph/WeightArguments.h"
#include "Evaluate/Masks.h"
#include "Support/HeldWarnings.h"

namespace mlir::qgraph {

static bool isFilledWith(const HostTensor &tensor, double value) {
  return llvm::all_of(
      llvm::seq(getNumElements(tensor.shape)),
      [&](int64_t index) { return getElement(tensor, index) == value; });
}

/// Masks and caches do not count, nor do integers that are all 1, which are a
/// mask even where the graph does not show it.
static bool holdsOnlyZeros(func::FuncOp function, ArrayRef<Mask> masks,
                           const Sample &sample) {
  bool found = false;
  for (auto [index, tensor] : llvm::enumerate(sample.tensors)) {
    if (isOverwritten(function, index) || getNumElements(tensor.shape) == 0 ||
        llvm::is_contained(llvm::map_range(masks, std::mem_fn(&Mask::argument)),
                           index) ||
        (getElementTypeOrSelf(function.getArgument(index)).isInteger() &&
         isFilledWith(tensor, 1)))
      continue;
    if (!isFilledWith(tensor, 0))
      return false;
    found = true;
  }
  return found;
}

StringRef findBlankness(ModuleOp module, const Sampling &sampling) {
  HeldErrors repeatedIfItMatters(module.getContext());
  FailureOr<func::FuncOp> function =
      findSampledFunction(module, sampling.entry);
  if (failed(function))
    return "";
  FailureOr<ChosenSamples> all = ChosenSamples::open(*function, sampling);
  if (failed(all))
    return "";
  SmallVector<Mask, 1> masks = findMasks(*function, findLayers(module));
  bool zero = false, masked = false, other = false;
  auto classify = [&](const Sample &sample) {
    bool isMasked = llvm::any_of(masks, [&](const Mask &mask) {
      const HostTensor &tensor = sample.tensors[mask.argument];
      return getNumElements(tensor.shape) != 0 &&
             isFilledWith(tensor, mask.hiding);
    });
    if (holdsOnlyZeros(*function, masks, sample))
      zero = true;
    else if (isMasked)
      masked = true;
    else
      other = true;
    return llvm::Error::success();
  };
  if (failed(all->forEach(classify, /*isDone=*/[&] { return other; })) || other)
    return "";
  if (zero && masked)
    return "zero or masked";
  return zero ? "zero" : "masked";
}

} // namespace mlir::qgraph
