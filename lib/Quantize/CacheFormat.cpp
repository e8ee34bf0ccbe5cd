//===- CacheFormat.cpp - The option kv-cache of --quantize ----------------===//
//
// The caches are encoded last. No wider layer could undo their rounding, so the
// repair does not see it, and it gets a check of its own.
//
//===----------------------------------------------------------------------===//

#include "Quantize/CacheFormat.h"
#include "Convert/Caches.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Quantize/Search/Trials.h"
#include "Support/HeldWarnings.h"

namespace mlir::qgraph {

FailureOr<unsigned> chooseCacheBits(ModuleOp module, const Pipeline &pipeline) {
  const RecipeEntry *key = pipeline.recipe.top.find("kv-cache");
  FailureOr<unsigned> bits =
      key ? parseCacheFormat(key->location, key->value)
          : parseCacheFormat(module.getLoc(), pipeline.options.kvCache);
  if (failed(bits) || failed(verifyCaches(module, *bits)))
    return failure();
  return bits;
}

/// Compares `simulated` with `function`, whose caches hold floats.
static void checkCaches(func::FuncOp function, ModuleOp simulated,
                        Pipeline pipeline, unsigned bits) {
  pipeline.options.entry = function.getName();
  std::optional<HeldErrors> errors(std::in_place, function.getContext());
  FailureOr<ValidationSet> validation =
      openCheck(function->getParentOfType<ModuleOp>(), pipeline);
  FailureOr<Evaluation> evaluation = failure();
  if (succeeded(validation) && succeeded(validation->complete()))
    evaluation = validation->evaluate(simulated);
  std::string problem =
      succeeded(evaluation) ? evaluation->fault : errors->getFirst();
  errors.reset();
  if (failed(evaluation) || !problem.empty())
    return remarkNotChecked(function.getLoc(), "the cache, since " + problem);

  // The caches' own rows show only the format.
  llvm::erase_if(evaluation->outputs, [&](const OutputEvaluation &output) {
    std::vector<std::string> names = getResultNames(function);
    return function.getResultAttr(
               llvm::find(names, output.name) - names.begin(), kAliasesAttr) !=
           nullptr;
  });
  if (evaluation->outputs.empty())
    return;
  bool isUsable = evaluation->getLoss() <= kUsableLoss;
  (isUsable ? emitRemark(function.getLoc()) : emitWarning(function.getLoc()))
      << "with a cache of " << bits << " bits in place of f32, "
      << describeWorst(*evaluation)
      << (isUsable ? "" : "; a wider kv-cache would lose less");
}

LogicalResult encodeAndCheckCaches(ModuleOp module, const Pipeline &pipeline,
                                   ArrayRef<std::string> entries,
                                   unsigned bits) {
  if (bits == 32 || pipeline.options.calibration.empty())
    return encodeCaches(module, bits);
  OwningOpRef<ModuleOp> simulated = module.clone();
  if (failed(encodeCaches(*simulated, bits)))
    return failure();
  simulateEncodedCaches(*simulated);
  for (StringRef entry : entries) {
    FailureOr<func::FuncOp> function = findSampledFunction(module, entry);
    if (failed(function))
      return failure();
    if (overwritesState(*function))
      checkCaches(*function, *simulated, pipeline, bits);
  }
  return encodeCaches(module, bits);
}

} // namespace mlir::qgraph
