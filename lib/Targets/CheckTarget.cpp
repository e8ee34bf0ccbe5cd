//===- CheckTarget.cpp - Asking a target what it can run ------------------===//

#include "Analysis/Constants.h"
#include "Convert/Convert.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Lowering/Calls/Program.h"
#include "Lowering/Kernels/Kernels.h"
#include "Lowering/Pass.h"
#include "Numerics/NumberFormat.h"
#include "Support/HeldWarnings.h"
#include "Targets/Targets.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_CHECKTARGET
#include "qgraph/LoweringPasses.h.inc"

StringRef getOpName(Operation *op) {
  auto layer = op->getAttrOfType<StringAttr>(
      isKernelOp(op) ? "layer" : StringRef(kLayerAttr));
  return layer ? layer.getValue() : op->getName().getStringRef();
}

static void reject(Location loc, const Target &target, StringRef layer,
                   StringRef reason) {
  const auto &targets = getRegistry<TargetRegistry>(loc.getContext());
  std::string subject = "the target";
  for (StringRef name : targets.getNames())
    if (targets.lookup(name) == &target)
      subject = "target '" + name.str() + "'";
  emitError(loc) << subject << " cannot run '" << layer << "': " << reason;
}

/// A model that was quantized for another target may break this one's rules.
static std::optional<std::string>
whyUnfit(Operation *kernel, const TargetConstraints &constraints) {
  std::vector<float> scales;
  if (Value weightScales = getKernelWeights(kernel).scales)
    if (auto constant = readConstant(weightScales))
      scales = constant->gatherAll<float>();
  if (constraints.perTensorWeights && !llvm::all_equal(scales))
    return "it needs one scale a weight";
  for (qkernel::EncodingAttr encoding : getEncodings(kernel)) {
    scales.push_back(encoding.getScaleValue());
    if (constraints.symmetric &&
        encoding.getZeroPoint() != NumberFormat::get(encoding).getMiddleCode())
      return "it needs symmetric activations";
  }
  auto output = kernel->getAttrOfType<qkernel::EncodingAttr>("output_encoding");
  if (constraints.rounding != Rounding::Even && output &&
      !isa<qkernel::LookupOp>(kernel) &&
      output.getRounding() != constraints.rounding)
    return "it needs the rounding '" +
           stringifyRounding(constraints.rounding).str() + "'";
  if (constraints.powerOfTwoScales && llvm::any_of(scales, [](float scale) {
        return APFloat(scale).getExactLog2() == INT_MIN;
      }))
    return "it needs power-of-two scales";
  return std::nullopt;
}

/// Whether `op` does work in a run. A linalg op stands for its body.
static bool computes(Operation *op) {
  return op->getParentOfType<func::FuncOp>() &&
         !op->getParentOfType<linalg::LinalgOp>() &&
         !op->hasTrait<OpTrait::ConstantLike>() &&
         !op->hasTrait<OpTrait::IsTerminator>() &&
         !isa<tensor::EmptyOp, tensor::DimOp>(op);
}

static std::optional<std::string> whyNotOn(const Target &target,
                                           Operation *op) {
  if (!isKernelOp(op)) {
    std::optional<std::string> malformed = whyNotExpandable(op);
    return malformed ? malformed : target.whyOpRejected(op);
  }
  std::optional<std::string> reason = target.whyRejected(op);
  if (target.getRuntimeKind() != RuntimeKind::Accelerator)
    return reason ? reason : whyUnfit(op, target.getConstraints());
  // An accelerator's constraints do not bind the kernels that stay on the host.
  const auto &targets = getRegistry<TargetRegistry>(op->getContext());
  if (reason && !targets.lookup(kHostRuntime)->whyRejected(op))
    *reason +=
        "; fallback=cpu (--fallback=cpu in quant-run) runs it on the host";
  return reason;
}

LogicalResult checkOps(ModuleOp module, const Target &target) {
  bool accepted = true;
  module.walk([&](Operation *op) {
    if (auto reason = computes(op) ? whyNotOn(target, op) : std::nullopt) {
      reject(op->getLoc(), target, getOpName(op), *reason);
      accepted = false;
    }
  });
  return success(accepted);
}

/// Says if the accelerator leaves a layer to the host, or widens its codes.
static void remarkOnLayer(Operation *layer, const Target &accelerator,
                          StringRef name) {
  if (std::optional<std::string> reason = accelerator.whyRejected(layer)) {
    emitRemark(layer->getLoc())
        << "'" << getOpName(layer) << "' runs on the host, not on '" << name
        << "': " << *reason;
    return;
  }
  ReconstructOp matrix = getPackedWeight(layer);
  if (!matrix || matrix.getGroupBits().empty())
    return;
  ArrayRef<int32_t> bits = matrix.getGroupBits(),
                    widths = accelerator.getCodeWidths();
  const int32_t *width = llvm::lower_bound(widths, *llvm::max_element(bits));
  if (width != widths.end() && *width != *llvm::min_element(bits))
    emitRemark(layer->getLoc())
        << "the codes of '" << getOpName(layer) << "' are widened to " << *width
        << " bits on '" << name << "', without loss";
}

namespace {
struct CheckTargetPass : impl::CheckTargetBase<CheckTargetPass> {
  using CheckTargetBase::CheckTargetBase;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    ModuleOp module = getOperation();
    const Target *lastResort = findTargetOfLastResort(module, target, fallback);
    if (!lastResort || failed(checkOps(module, *lastResort)))
      return signalPassFailure();
    const Target &first = *findTarget(module, target);
    if (first.getRuntimeKind() == RuntimeKind::Accelerator)
      module.walk([&](Operation *op) {
        if (isKernelOp(op))
          remarkOnLayer(op, first, StringRef(target).lower());
      });
  }
};
} // namespace

bool isElidedConstant(Operation *op) {
  auto constant = dyn_cast<arith::ConstantOp>(op);
  return constant && isa<DenseResourceElementsAttr>(constant.getValue()) &&
         !getStoredBytes(constant.getValue());
}

OwningOpRef<ModuleOp> previewKernelForm(ModuleOp module, UnfitLayers *unfit) {
  MLIRContext *context = module.getContext();
  context->loadDialect<qkernel::QKernelDialect, linalg::LinalgDialect,
                       cf::ControlFlowDialect>();
  HeldWarnings givenByTheStagesThemselves(context);
  OwningOpRef<ModuleOp> copy = module.clone();
  if (!isBeforeLowering(module)) {
    PassManager prepare(context);
    prepare.addPass(createQuantPrepare());
    if (failed(prepare.run(*copy)))
      return nullptr;
  }
  FailureOr<SmallVector<AnnotateOp>> sites = findSitesToCalibrate(*copy);
  if (failed(sites))
    return nullptr;
  copy->walk([](arith::ConstantOp op) {
    if (isElidedConstant(op))
      op.setValueAttr(Builder(op).getOneAttr(op.getType()));
  });
  // Any range will do, if an affine spec gets a zero point from it.
  for (AnnotateOp op : *sites)
    if (!op.getRange())
      op.setRange(ArrayRef({-100.0F, 300.0F}));

  if (failed(convert(*copy)))
    return nullptr;
  FailureOr<UnfitLayers> unfused = fuse(*copy);
  if (failed(unfused))
    return nullptr;
  if (unfit)
    *unfit = std::move(*unfused);
  return copy;
}

LogicalResult Target::validate(ModuleOp annotated) const {
  UnfitLayers unfit;
  OwningOpRef<ModuleOp> kernels = previewKernelForm(annotated, &unfit);
  if (!kernels)
    return failure();
  for (auto &[name, loc] : unfit)
    reject(loc, *this, name, "no integer kernel implements its specs");
  return success(succeeded(checkOps(*kernels, *this)) && unfit.empty());
}

} // namespace mlir::qgraph
