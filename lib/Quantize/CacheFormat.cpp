//===- CacheFormat.cpp - The option kv-cache of --quantize ----------------===//
//
// The caches are encoded last. No wider layer could undo their rounding, so the
// repair does not see it, and it gets a check of its own. A bound on the error
// does count it.
//
//===----------------------------------------------------------------------===//

#include "Quantize/CacheFormat.h"
#include "Convert/Caches.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Quantize/KeyCenters.h"
#include "Quantize/Search/Trials.h"
#include "Support/HeldWarnings.h"

namespace mlir::qgraph {

/// With more bits, keys have codes to spare.
static void centerFewBits(ModuleOp module, const Pipeline &pipeline) {
  if (pipeline.cacheBits == 4)
    measureKeyCenters(module, pipeline.getSampling().threads);
}

LogicalResult chooseCacheBits(ModuleOp module, Pipeline &pipeline) {
  const RecipeEntry *key = pipeline.recipe.top.find("kv-cache");
  FailureOr<unsigned> bits =
      key ? parseCacheFormat(key->location, key->value)
          : parseCacheFormat(module.getLoc(), pipeline.options.kvCache);
  if (failed(bits) || failed(verifyCaches(module, *bits)))
    return failure();
  pipeline.cacheBits = *bits;
  // The checks need the centers. Without samples those wait for the quantized
  // model, which takes less memory to run.
  if (!pipeline.options.calibration.empty())
    centerFewBits(module, pipeline);
  return success();
}

/// Compares `function`, whose caches hold floats, with itself on rounded ones.
static void checkCaches(func::FuncOp function, Pipeline pipeline) {
  auto module = function->getParentOfType<ModuleOp>();
  pipeline.options.entry = function.getName();
  std::optional<HeldErrors> errors(std::in_place, function.getContext());
  FailureOr<ValidationSet> validation = openCheck(module, pipeline);
  if (succeeded(validation) && !validation->roundCaches(pipeline.cacheBits))
    return;
  FailureOr<Evaluation> evaluation = failure();
  if (succeeded(validation) && succeeded(validation->complete()))
    evaluation = validation->evaluate(module);
  std::string problem =
      succeeded(evaluation) ? evaluation->fault : errors->getFirst();
  errors.reset();
  if (failed(evaluation) || !problem.empty())
    return remarkNotChecked(function.getLoc(), "the cache, since " + problem);

  bool isUsable = evaluation->getLoss() <= kUsableLoss;
  (isUsable ? emitRemark(function.getLoc()) : emitWarning(function.getLoc()))
      << "with a cache of " << pipeline.cacheBits << " bits in place of f32, "
      << describeWorst(*evaluation)
      << (isUsable ? "" : "; a wider kv-cache would lose less");
}

LogicalResult encodeAndCheckCaches(ModuleOp module, const Pipeline &pipeline,
                                   ArrayRef<std::string> entries) {
  if (pipeline.options.calibration.empty())
    centerFewBits(module, pipeline);
  if (pipeline.cacheBits == 32 || pipeline.options.calibration.empty())
    return encodeCaches(module, pipeline.cacheBits);
  for (StringRef entry : entries) {
    FailureOr<func::FuncOp> function = findSampledFunction(module, entry);
    if (failed(function))
      return failure();
    if (overwritesState(*function))
      checkCaches(*function, pipeline);
  }
  return encodeCaches(module, pipeline.cacheBits);
}

} // namespace mlir::qgraph
