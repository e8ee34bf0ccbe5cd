//===- Calibrate.cpp - Stage 2: ranges from sample runs -------------------===//

#include "Annotate/Sites.h"
#include "Calibrate/Observer.h"
#include "Execution/Codegen.h"
#include "Execution/Executable.h"
#include "Formats/Samples.h"
#include "Layers/Constants.h"
#include "Support/Progress.h"
#include "Targets/Lowering.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"
#include "qrt/cpu.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTCALIBRATE
#include "qgraph/Passes.h.inc"

namespace {
struct Probe {
  AnnotateOp op;
  std::unique_ptr<Observer> observer;
  bool reached = false;
};
} // namespace

/// What the compiled model calls at each site.
static qrt_status observe(qrt_context *context, int64_t site,
                          const qrt_tensor *tensor) {
  if (!context)
    return QRT_INVALID_ARGUMENT;
  auto &probes =
      *static_cast<std::vector<Probe> *>(qrt_cpu_context_user_data(context));
  Probe &probe = probes[site];
  probe.reached = true;
  auto size = static_cast<size_t>(ShapedType::getNumElements(
      ArrayRef(tensor->shape, static_cast<size_t>(tensor->rank))));
  if (probe.observer->observe({static_cast<const float *>(tensor->data), size}))
    return QRT_OK;
  return qrt_cpu_fail(
      context, ("the model computes NaN at site '" + probe.op.getSite() + "'")
                   .str()
                   .c_str());
}

static FailureOr<std::vector<Probe>> createProbes(ModuleOp module) {
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites))
    return failure();
  std::vector<Probe> probes;
  for (const SharingGroup &group : sites->groups) {
    for (AnnotateOp op : group.members) {
      if (!needsCalibration(op, group))
        continue;
      StringRef name = cast<SpecAttr>(group.spec).getObserver();
      probes.push_back({op, Observer::create(name)});
      if (!probes.back().observer)
        return emitError(op.getLoc())
               << "unknown observer '" << name << "'; the known observers are "
               << Observer::getNames();
    }
  }
  return probes;
}

/// A copy of `module` that shows each probed value to `observe`.
static OwningOpRef<ModuleOp> instrument(ModuleOp module,
                                        ArrayRef<Probe> probes) {
  IRMapping mapping;
  OwningOpRef<ModuleOp> copy(cast<ModuleOp>(module->clone(mapping)));
  copy->walk([](qkernel::ObserveOp op) { op.erase(); });
  for (auto [site, probe] : llvm::enumerate(probes)) {
    Operation *op = mapping.lookup(probe.op.operator Operation *());
    OpBuilder builder(op);
    qkernel::ObserveOp::create(builder, op->getLoc(), op->getOperand(0),
                               static_cast<uint32_t>(site));
  }
  return copy;
}

/// The one function that holds every probe, or nothing.
static std::string findProbedFunction(ArrayRef<Probe> probes) {
  auto function = probes.front().op->getParentOfType<func::FuncOp>();
  bool holdsAll = function && function.isPublic() &&
                  llvm::all_of(probes, [&](const Probe &probe) {
                    return function->isAncestor(probe.op);
                  });
  return holdsAll ? function.getName().str() : "";
}

static Location getFunctionLoc(Operation *op) {
  auto function = op->getParentOfType<func::FuncOp>();
  if (function && !isa<UnknownLoc>(function.getLoc()))
    return function.getLoc();
  return op->getParentOfType<ModuleOp>().getLoc();
}

static llvm::Error runSamples(Executable &model, StringRef path) {
  auto samples =
      SampleReader::open(path, model.getInputs(), /*splitDynamicBatch=*/true);
  if (!samples)
    return samples.takeError();
  Progress progress("calibrating", (*samples)->size());
  for (size_t index : llvm::seq((*samples)->size())) {
    llvm::Expected<Sample> sample = (*samples)->read(index);
    if (!sample)
      return sample.takeError();
    if (auto outputs = model.run(sample->tensors); !outputs)
      return llvm::createStringError(sample->description + ": " +
                                     llvm::toString(outputs.takeError()));
    progress.advance();
  }
  return llvm::Error::success();
}

namespace {
struct CalibratePass : impl::QuantCalibrateBase<CalibratePass> {
  using QuantCalibrateBase::QuantCalibrateBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantLower()->getDependentDialects(registry);
    getJitDialects(registry);
  }

  LogicalResult calibrate(ModuleOp module) {
    FailureOr<std::vector<Probe>> probes = createProbes(module);
    if (failed(probes))
      return failure();
    if (probes->empty()) {
      if (!calibration.empty())
        emitWarning(module.getLoc())
            << "no site needs calibration, so '" << calibration.getValue()
            << "' is not read";
      return success();
    }
    if (calibration.empty()) {
      auto unranged = llvm::find_if(
          *probes, [](Probe &probe) { return !probe.op.getRange(); });
      if (unranged == probes->end())
        return success();
      return emitError(unranged->op.getLoc())
             << "site '" << unranged->op.getSite()
             << "' is static, so it needs calibration samples: pass "
                "calibration=PATH, or use a dynamic scheme";
    }
    if (failed(verifyHasValues(module, "calibration")))
      return failure();

    ExecutableOptions options;
    options.entry = entry.empty() ? findProbedFunction(*probes) : entry;
    options.threads = threads;
    options.symbols = {
        {kObserveSymbol.str(), reinterpret_cast<void *>(observe)}};
    options.userData = &*probes;
    auto model = Executable::compile(instrument(module, *probes), options);
    if (failed(model))
      return failure();
    if (llvm::Error error = runSamples(**model, calibration))
      return emitError(getFunctionLoc(probes->front().op))
             << llvm::toString(std::move(error));

    for (Probe &probe : *probes) {
      auto function = probe.op->getParentOfType<func::FuncOp>();
      if (probe.reached) {
        auto [low, high] = probe.observer->getRange();
        if (low == 0 && high == 0)
          emitWarning(probe.op.getLoc()) << "site '" << probe.op.getSite()
                                         << "' saw no finite value but 0, so "
                                            "it will round everything to 0";
        probe.op.setRange(ArrayRef({low, high}));
      } else if (!probe.op.getRange() &&
                 (!function || function.isPrivate() ||
                  function.getName() == (*model)->getEntry())) {
        return emitError(probe.op.getLoc())
               << "no calibration sample reached site '" << probe.op.getSite()
               << "'; add samples that do, or keep it float";
      }
    }
    return success();
  }

  void runOnOperation() override {
    if (failed(calibrate(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
