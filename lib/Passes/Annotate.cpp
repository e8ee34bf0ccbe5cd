//===- Annotate.cpp - Stage 1: marking the edges to quantize --------------===//

#include "Passes/Annotate.h"
#include "Dialect/QGraph/Decision.h"
#include "Support/FileClaims.h"
#include "Support/PassDetail.h"
#include "Targets/Targets.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTANNOTATE
#include "qgraph/Passes.h.inc"

FailureOr<Recipe> readRecipeIfAny(ModuleOp module, StringRef path) {
  return path.empty() ? Recipe::createEmpty(module.getLoc())
                      : Recipe::read(module.getContext(), path);
}

FailureOr<Quantizer> createQuantizer(ModuleOp module,
                                     const QuantAnnotateOptions &options,
                                     const Recipe &recipe) {
  SchemeOptions schemeOptions;
  schemeOptions.perChannel = options.perChannel;
  schemeOptions.observer = options.observer;
  schemeOptions.qat = options.qat;
  schemeOptions.groupSize = options.groupSize;
  Quantizer quantizer;
  quantizer.setScheme(options.scheme).setOptions(schemeOptions);
  if (!options.target.empty()) {
    if (!findTargetOfLastResort(module, options.target, options.fallback))
      return failure();
    quantizer.setTarget(findTarget(module, options.target));
  }
  if (failed(recipe.configure(quantizer)))
    return failure();
  return quantizer;
}

LogicalResult annotate(ModuleOp module, const QuantAnnotateOptions &options,
                       FailureOr<Quantizer> quantizer) {
  if (failed(quantizer) || failed(quantizer->annotate(module)))
    return failure();
  if (!options.target.empty())
    quantizer->setTarget(
        findTargetOfLastResort(module, options.target, options.fallback));
  return quantizer->validate(module);
}

namespace {
struct AnnotatePass : impl::QuantAnnotateBase<AnnotatePass> {
  using QuantAnnotateBase::QuantAnnotateBase;
  template <typename To, typename From>
  friend To qgraph::getAnnotateOptions(const From &);

  LogicalResult initialize(MLIRContext *context) override {
    return claimFiles(context, reading("the recipe", {recipe}));
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    QuantAnnotateOptions options = getAnnotateOptions(*this);
    FailureOr<Recipe> read = readRecipeIfAny(module, recipe);
    if (failed(read) ||
        failed(
            annotate(module, options, createQuantizer(module, options, *read))))
      return signalPassFailure();
    module.walk([&](Operation *op) {
      siteCount += isa<AnnotateOp>(op);
      floatLayers += hasFloatReason(op);
    });
  }
};
} // namespace

} // namespace mlir::qgraph
