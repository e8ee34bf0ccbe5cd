//===- Quantize.cpp - Stages 0 to 3 as one pass ---------------------------===//

#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTIZE
#include "qgraph/Passes.h.inc"

/// The samples fit one function. Static sites in the others have no range.
static void keepUncalibratedFloat(ModuleOp module) {
  SetVector<Operation *> functions;
  Sites sites = resolveSites(module).value_or(Sites());
  for (const SharingGroup &group : sites.groups)
    for (AnnotateOp op : group.members)
      if (!op.getRange() && needsCalibration(op, group))
        functions.insert(op->getParentOfType<func::FuncOp>());
  for (Operation *function : functions) {
    emitWarning(function->getLoc())
        << "function " << SymbolTable::getSymbolName(function)
        << " stays float, since the samples are for another; quantize the "
           "result again with entry= to add it";
    dropAnnotations(function);
    auto floats = cast<func::FuncOp>(function);
    for (unsigned index : llvm::seq(floats.getNumArguments()))
      if (floats.getArgAttrOfType<UnitAttr>(index, kQuantizedAttr))
        floats.removeArgAttr(index, kQuantizedAttr);
    for (unsigned index : llvm::seq(floats.getNumResults()))
      if (floats.getResultAttrOfType<UnitAttr>(index, kQuantizedAttr))
        floats.removeResultAttr(
            index, StringAttr::get(module.getContext(), kQuantizedAttr));
  }
}

namespace {
struct QuantizePass : impl::QuantizeBase<QuantizePass> {
  using QuantizeBase::QuantizeBase;

  /// Null if there is none of that name.
  std::unique_ptr<Pass> createAlgorithm(StringRef name) const {
    if (name.equals_insensitive("equalize"))
      return createQuantEqualize();
    if (name.equals_insensitive("smoothquant"))
      return createQuantSmooth(
          {scheme, groupSize, calibration, entry, threads});
    if (name.equals_insensitive("awq"))
      return createQuantAwq({scheme, groupSize, calibration, entry, threads});
    return nullptr;
  }

  OpPassManager createFirstStages() const {
    OpPassManager stages(ModuleOp::getOperationName());
    stages.addPass(createQuantPrepare());
    for (StringRef name : algorithms)
      if (std::unique_ptr<Pass> pass = createAlgorithm(name))
        stages.addPass(std::move(pass));
    stages.addPass(createQuantAnnotate({scheme, perChannel, observer, recipe,
                                        qat, target, groupSize, fallback}));
    stages.addPass(
        createQuantCalibrate({calibration, entry, threads,
                              llvm::to_vector(statistics), saveStatistics}));

    return stages;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    createFirstStages().getDependentDialects(registry);
  }

  void runOnOperation() override {
    for (StringRef name : algorithms) {
      if (createAlgorithm(name))
        continue;
      emitError(getOperation().getLoc())
          << "unknown algorithm '" << name
          << "'; the algorithms are equalize, smoothquant and awq";
      return signalPassFailure();
    }
    OpPassManager stages = createFirstStages();
    if (failed(runPipeline(stages, getOperation())))
      return signalPassFailure();
    keepUncalibratedFloat(getOperation());
    stages.clear();
    stages.addPass(createQuantConvert());
    if (failed(runPipeline(stages, getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
