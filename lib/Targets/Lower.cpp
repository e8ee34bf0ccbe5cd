//===- Lower.cpp - Stage 5: handing kernel form to a target ---------------===//

#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Targets/Lowering.h"
#include "Targets/LoweringDialects.h"
#include "Transforms/Transforms.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::TargetRegistry)

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTLOWER
#include "qgraph/Passes.h.inc"

Target::~Target() = default;

TargetRegistry::TargetRegistry() {
  cantFail(add("cpu", createRuntimeTarget("cpu")));
}

llvm::Error TargetRegistry::add(StringRef name,
                                std::unique_ptr<Target> target) {
  if (!targets.try_emplace(name.lower(), std::move(target)).second)
    return llvm::createStringError("target '" + name +
                                   "' is already registered");
  return llvm::Error::success();
}

const Target *TargetRegistry::lookup(StringRef name) const {
  auto found = targets.find(name.lower());
  return found == targets.end() ? nullptr : found->second.get();
}

SmallVector<StringRef> TargetRegistry::getNames() const {
  return llvm::to_vector_of<StringRef>(llvm::make_first_range(targets));
}

/// Reports every layer that the target cannot run, not just the first.
static LogicalResult checkKernels(ModuleOp module, const Target &target,
                                  StringRef targetName) {
  bool accepted = true;
  module.walk([&](Operation *op) {
    if (!isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect()))
      return;
    std::optional<std::string> reason = target.whyRejected(op);
    if (!reason)
      return;
    auto layer = op->getAttrOfType<StringAttr>("layer");
    emitError(op->getLoc())
        << "target '" << targetName << "' cannot run '"
        << (layer ? layer.getValue() : op->getName().getStringRef())
        << "': " << *reason;
    accepted = false;
  });
  return success(accepted);
}

namespace {
struct LowerPass : impl::QuantLowerBase<LowerPass> {
  using QuantLowerBase::QuantLowerBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    QuantLowerBase::getDependentDialects(registry);
    getPrepareDialects(registry);
  }

  LogicalResult lower(ModuleOp module) {
    const auto &targets = getRegistry<TargetRegistry>(&getContext());
    const Target *chosen = targets.lookup(target);
    if (!chosen)
      return emitError(module.getLoc())
             << "unknown target '" << target.getValue()
             << "'; the known targets are "
             << llvm::join(targets.getNames(), ", ");
    if (module->hasAttr(kProgramsAttr))
      return emitError(module.getLoc()) << "the module is already lowered";
    auto run = [&](OpPassManager &passes, Operation *op) {
      return runPipeline(passes, op);
    };
    dropAnnotations(module);
    if (failed(prepare(module, run)) ||
        failed(verifyHasValues(module, "lowering")))
      return failure();
    fuse(module);
    if (failed(checkKernels(module, *chosen, target)))
      return failure();
    return chosen->lower(module, run);
  }

  void runOnOperation() override {
    if (failed(lower(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
