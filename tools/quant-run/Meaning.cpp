//===- Meaning.cpp - What the results of a model stand for ----------------===//

#include "Meaning.h"

#include "Dialect/Common.h"
#include "Execution/Entry.h"
#include "Simplify/ScratchConstants.h"
#include "Support/HeldWarnings.h"
#include "mlir/Pass/PassManager.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Passes.h"

namespace mlir::qgraph {

StringRef findLateStage(ModuleOp module) {
  if (module->hasAttr(kProgramsAttr) || module->hasAttr(kExpandedAttr))
    return "lowered";
  WalkResult result = module.walk([](Operation *op) {
    return WalkResult(
        failure(isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect())));
  });
  return result.wasInterrupted() ? "fused" : "";
}

static std::optional<Grid> readResultGrid(func::FuncOp function,
                                          unsigned result) {
  auto fields =
      function.getResultAttrOfType<DictionaryAttr>(result, kQuantizedAttr);
  auto scale = fields ? fields.getAs<FloatAttr>("scale") : nullptr;
  auto zeroPoint = fields ? fields.getAs<IntegerAttr>("zero_point") : nullptr;
  if (!scale || !zeroPoint)
    return std::nullopt;
  return Grid{float(scale.getValueAsDouble()),
              float(zeroPoint.getValue().getSExtValue())};
}

static OutputMetrics readGraph(ModuleOp module, StringRef entry) {
  OwningOpRef<ModuleOp> copy = module.clone();
  copy->lookupSymbol<func::FuncOp>(entry).setPublic();
  ScratchConstants folded;
  folded.protect(module);
  PassManager passes(module.getContext());
  passes.addPass(createQuantPrepare());
  if (failed(passes.run(*copy)))
    return {};
  OutputMetrics metrics(copy->lookupSymbol<func::FuncOp>(entry));
  folded.sweep(*copy);
  folded.sweepAll();
  return metrics;
}

Meaning readMeaning(ModuleOp module, StringRef entry, Reading reading) {
  Meaning meaning;
  if (reading == Reading::None || module->hasAttr(kProgramsAttr))
    return meaning;
  HeldWarnings repeatedLater(module.getContext());
  HeldErrors reportedLater(module.getContext());
  FailureOr<func::FuncOp> function = findEntry(module, entry);
  if (failed(function))
    return meaning;
  if (reading == Reading::Graph && findLateStage(module).empty())
    meaning.metrics = readGraph(module, function->getName());
  meaning.metrics.adoptStatedKinds(*function);
  for (unsigned result : llvm::seq(function->getNumResults()))
    meaning.grids.push_back(readResultGrid(*function, result));
  return meaning;
}

} // namespace mlir::qgraph
