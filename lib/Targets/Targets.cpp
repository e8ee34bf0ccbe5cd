//===- Targets.cpp - Finding a target, and asking what it can run ---------===//

#include "Targets/Targets.h"
#include "Analysis/Constants.h"
#include "Convert/Convert.h"
#include "Fuse/Fuse.h"
#include "Lowering/Lowering.h"
#include "Lowering/Reference/ExpandKernels.h"
#include "Prepare/Prepare.h"
#include "Support/HeldWarnings.h"
#include "Targets/Offload/Accelerators.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qgraph/Dialect/QKernel.h"
#include "qgraph/Quantizer.h"

MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::TargetRegistry)
MLIR_DEFINE_EXPLICIT_TYPE_ID(mlir::qgraph::ReferenceRegistry)

namespace mlir::qgraph {

Target::~Target() = default;

LogicalResult Target::lower(ModuleOp module, PipelineRunner runPipeline) const {
  OpPassManager passes(ModuleOp::getOperationName());
  buildPipeline(passes);
  return runPipeline(passes, module);
}

void Target::getDependentDialects(DialectRegistry &registry) const {
  OpPassManager passes(ModuleOp::getOperationName());
  buildPipeline(passes);
  passes.getDependentDialects(registry);
}

TargetRegistry::TargetRegistry() {
  cantFail(add("cpu", createRuntimeTarget("cpu")));
  cantFail(add("cuda", createRuntimeTarget("cuda")));
  cantFail(add("linalg", createLinalgTarget()));
  for (const Accelerator &accelerator : getAccelerators())
    cantFail(add(accelerator.name, createRuntimeTarget("cpu", &accelerator)));
}

llvm::Error TargetRegistry::add(StringRef name,
                                std::unique_ptr<Target> target) {
  if (lookup(name))
    return llvm::createStringError("target '" + name +
                                   "' is already registered");
  if (!target)
    return llvm::createStringError("target '" + name + "' is null");
  targets[name.lower()] = std::move(target);
  return llvm::Error::success();
}

const Target *TargetRegistry::lookup(StringRef name) const {
  auto found = targets.find(name.lower());
  return found == targets.end() ? nullptr : found->second.get();
}

SmallVector<StringRef> TargetRegistry::getNames() const {
  return llvm::to_vector_of<StringRef>(llvm::make_first_range(targets));
}

RuntimeKind TargetRegistry::getRuntimeKind(StringRef name) const {
  const Target *target = lookup(name);
  return target ? target->getRuntimeKind() : RuntimeKind::None;
}

static void loadTargetDialects(MLIRContext *context, QGraphDialect *) {
  const auto &targets = getRegistry<TargetRegistry>(context);
  DialectRegistry registry;
  for (StringRef name : targets.getNames())
    targets.lookup(name)->getDependentDialects(registry);
  context->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    context->getOrLoadDialect(name);
}

/// A pass names its dialects before it has a context, and so before it can find
/// its target. An extension runs once there is one.
void getTargetDialects(DialectRegistry &registry) {
  registry.addExtension(&loadTargetDialects);
}

const Target *findTarget(ModuleOp module, StringRef name) {
  const auto &targets = getRegistry<TargetRegistry>(module.getContext());
  const Target *target = targets.lookup(name);
  if (!target)
    emitError(module.getLoc())
        << "unknown target '" << name << "'; the known targets are "
        << llvm::join(targets.getNames(), ", ");
  return target;
}

const Target *findJudge(ModuleOp module, StringRef name, StringRef fallback) {
  if (!fallback.empty() && !fallback.equals_insensitive("cpu")) {
    emitError(module.getLoc())
        << "unknown fallback '" << fallback << "'; the only one is cpu";
    return nullptr;
  }
  return findTarget(module,
                    !fallback.empty() && findAccelerator(name) ? "cpu" : name);
}

StringRef getKernelName(Operation *kernel) {
  auto layer = kernel->getAttrOfType<StringAttr>("layer");
  return layer ? layer.getValue() : kernel->getName().getStringRef();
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
  TypeSwitch<Operation *>(kernel)
      .Case<qkernel::LinearOp, qkernel::MoeOp, qkernel::Conv2DOp>([&](auto op) {
        if (auto constant = op.getWeightScales()
                                ? readConstant(op.getWeightScales())
                                : std::nullopt)
          scales = constant->template gatherAll<float>();
      });
  if (constraints.perTensorWeights && !llvm::all_equal(scales))
    return "it needs one scale a weight";
  for (NamedAttribute attribute : kernel->getAttrs()) {
    auto encoding = dyn_cast<qkernel::EncodingAttr>(attribute.getValue());
    if (!encoding)
      continue;
    scales.push_back(encoding.getScaleValue());
    if (constraints.symmetric &&
        encoding.getZeroPoint() !=
            (encoding.getMin() + encoding.getMax() + 1) / 2)
      return "it needs symmetric activations";
    if (constraints.rounding != Rounding::Even &&
        attribute.getName() == "output_encoding" &&
        !isa<qkernel::LookupOp>(kernel) &&
        encoding.getRounding() != constraints.rounding)
      return "it needs the rounding '" +
             stringifyRounding(constraints.rounding).str() + "'";
  }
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

LogicalResult checkKernels(ModuleOp module, const Target &target) {
  bool accepted = true;
  // An accelerator's constraints do not bind the kernels that stay on the host.
  const auto &targets = getRegistry<TargetRegistry>(module.getContext());
  bool isAccelerator =
      llvm::any_of(getAccelerators(), [&](const Accelerator &known) {
        return targets.lookup(known.name) == &target;
      });
  TargetConstraints constraints =
      isAccelerator ? TargetConstraints() : target.getConstraints();
  module.walk([&](Operation *op) {
    auto matrix = dyn_cast<ReconstructOp>(op);
    if (auto reason = matrix ? whyNotExpandable(matrix) : std::nullopt) {
      reject(op->getLoc(), target, op->getName().getStringRef(), *reason);
      accepted = false;
    }
    if (!computes(op))
      return;
    bool isKernel = isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect());
    std::optional<std::string> reason =
        isKernel ? target.whyRejected(op) : target.whyOpRejected(op);
    if (!reason && isKernel)
      reason = whyUnfit(op, constraints);
    if (!reason)
      return;
    reject(op->getLoc(), target, getKernelName(op), *reason);
    accepted = false;
  });
  return success(accepted);
}

LogicalResult lowerForeignOps(ModuleOp module,
                              Target::PipelineRunner runPipeline) {
  MLIRContext *context = module.getContext();
  RewritePatternSet patterns(context);
  for (const auto &populate : getRegistry<ReferenceRegistry>(context).getAll())
    populate(patterns);
  if (patterns.getNativePatterns().empty())
    return success();
  bool changed = false;
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().enableFolding(false).enableConstantCSE(false),
      &changed);
  if (!changed)
    return success();
  if (failed(prepare(module, runPipeline)))
    return failure();
  fuseAndWarn(module);
  return success();
}

OwningOpRef<ModuleOp> convertCopy(ModuleOp annotated) {
  annotated.getContext()
      ->loadDialect<qkernel::QKernelDialect, linalg::LinalgDialect,
                    cf::ControlFlowDialect>();
  OwningOpRef<ModuleOp> copy = annotated.clone();
  FailureOr<SmallVector<AnnotateOp>> sites = findSitesToCalibrate(*copy);
  if (failed(sites))
    return nullptr;
  copy->walk([](arith::ConstantOp op) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    if (resource && !getStoredBytes(resource))
      op.setValueAttr(Builder(op).getOneAttr(op.getType()));
  });
  // Any range will do, if an affine spec gets a zero point from it.
  for (AnnotateOp op : *sites)
    if (!op.getRange())
      op.setRange(ArrayRef({-100.0F, 300.0F}));

  HeldWarnings aboutInventedRanges(annotated.getContext());
  if (failed(convert(*copy)))
    return nullptr;
  return copy;
}

LogicalResult Target::validate(ModuleOp annotated) const {
  OwningOpRef<ModuleOp> copy = convertCopy(annotated);
  if (!copy)
    return failure();
  auto unfit = fuse(*copy);
  for (auto &[name, loc] : unfit)
    reject(loc, *this, name, "no integer kernel implements its specs");
  return success(succeeded(checkKernels(*copy, *this)) && unfit.empty());
}

} // namespace mlir::qgraph
