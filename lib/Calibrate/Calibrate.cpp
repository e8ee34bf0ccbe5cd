//===- Calibrate.cpp - Stage 2: ranges from sample runs -------------------===//

#include "Annotate/Sites.h"
#include "Calibrate/Functions.h"
#include "Calibrate/ObservedRun.h"
#include "Calibrate/Statistics.h"
#include "Dialect/Common.h"
#include "Execution/Codegen.h"
#include "Formats/InputFiles.h"
#include "Layers/Constants.h"
#include "Layers/Validity.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"

#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"
#include "mlir/IR/Threading.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTCALIBRATE
#include "qgraph/Passes.h.inc"

static FailureOr<std::vector<Probe>> createProbes(ModuleOp module) {
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites))
    return failure();
  std::vector<Probe> probes;
  for (const SharingGroup &group : sites->groups) {
    for (AnnotateOp op : group.members) {
      if (!needsCalibration(op, group))
        continue;
      auto spec = cast<SpecAttr>(group.spec);
      auto observer = Observer::create(spec.getObserver());
      if (!observer)
        return emitError(op.getLoc()) << llvm::toString(observer.takeError());
      probes.push_back({op,
                        {spec.getMin(), spec.getMax(), spec.getSymmetric()},
                        std::move(*observer)});
    }
  }
  return probes;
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

static void setRanges(MLIRContext *context, MutableArrayRef<Probe> probes) {
  std::vector<Range> ranges(probes.size());
  parallelFor(context, 0, probes.size(), [&](size_t index) {
    ranges[index] = probes[index].observer->getRange(probes[index].codes);
  });
  for (auto [probe, range] : llvm::zip_equal(probes, ranges)) {
    if (!probe.observer->isReached())
      continue;
    if (range.low == 0 && range.high == 0)
      emitWarning(probe.op.getLoc())
          << "site '" << probe.op.getSite() << "' "
          << (probe.observer->sawNonzero()
                  ? "has the range [0, 0] by its observer"
                  : "saw no finite value but 0")
          << ", so it will round everything to 0";
    if (std::max(-range.low, range.high) > kMaskMagnitude)
      emitWarning(probe.op.getLoc())
          << "site '" << probe.op.getSite()
          << "' saw a value like a mask's, beside which all others round to 0; "
             "keep its readers float";
    probe.op.setRange(ArrayRef({range.low, range.high}));
  }
}

/// The first site that still has no range. Public functions that did not run
/// are left for a calibration of their own.
static AnnotateOp findUnreached(MutableArrayRef<Probe> probes,
                                StringRef entry) {
  DenseSet<func::FuncOp> ran;
  for (Probe &probe : probes)
    if (probe.observer->isReached())
      ran.insert(probe.op->getParentOfType<func::FuncOp>());
  for (Probe &probe : probes) {
    auto function = probe.op->getParentOfType<func::FuncOp>();
    if (!probe.op.getRange() &&
        (!function || function.isPrivate() || function.getName() == entry ||
         ran.contains(function)))
      return probe.op;
  }
  return {};
}

namespace {
struct CalibratePass : impl::QuantCalibrateBase<CalibratePass> {
  using QuantCalibrateBase::QuantCalibrateBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantLower()->getDependentDialects(registry);
    getJitDialects(registry);
  }

  LogicalResult initialize(MLIRContext *context) override {
    return claimFiles(context,
                      {reading("the samples", listSampleFiles(calibration)),
                       reading("the statistics", *statistics),
                       writing("save-statistics", {saveStatistics})});
  }

  /// Without samples or statistics, the ranges in the IR must do.
  LogicalResult keepRanges(ModuleOp module, MutableArrayRef<Probe> probes) {
    if (!saveStatistics.empty())
      return emitError(module.getLoc())
             << "there is nothing to save in '" << saveStatistics.getValue()
             << "': pass calibration=PATH or statistics=PATH";
    for (Probe &probe : probes)
      if (!probe.op.getRange())
        return emitError(probe.op.getLoc())
               << "site '" << probe.op.getSite()
               << "' is static, so it needs calibration samples: pass "
                  "calibration=PATH, or use a dynamic scheme";
    return success();
  }

  /// Shows the samples to the probes. Sets `function` if it is empty.
  LogicalResult observeSamples(ModuleOp module, std::vector<Probe> &probes,
                               std::string &function) {
    std::vector<Watch> watches;
    for (Probe &probe : probes)
      watches.push_back(
          {&probe.op.getInputMutable(), {}, [&probe](const Seen &seen) {
             if (!probe.observer->observe(seen.values))
               seen.problem = ("the model computes NaN at site '" +
                               probe.op.getSite() + "'")
                                  .str();
           }});
    Sampling sampling{calibration, function, threads, holdOut};
    sampling.loc = getFunctionLoc(probes.front().op);
    return watchRuns(module, watches, sampling, &function);
  }

  /// Merges the statistics files and then the samples, and saves the result.
  LogicalResult gather(ModuleOp module, std::vector<Probe> &probes,
                       std::string &function) {
    auto report = [&](llvm::Error error) -> LogicalResult {
      if (!error)
        return success();
      return emitError(probes.empty() ? module.getLoc()
                                      : getFunctionLoc(probes.front().op))
             << llvm::toString(std::move(error));
    };
    // Opened first, so that a wrong path fails before a long run.
    std::unique_ptr<OutputFile> output;
    if (!saveStatistics.empty() &&
        failed(report(OutputFile::open(saveStatistics).moveInto(output))))
      return failure();
    Fingerprint fingerprint;
    if (output || !statistics.empty())
      fingerprint = getFingerprint(module);
    for (const std::string &path : statistics)
      if (failed(report(mergeStatistics(path, fingerprint, probes))))
        return failure();
    if (!calibration.empty() && !probes.empty() &&
        failed(observeSamples(module, probes, function)))
      return failure();
    if (!output)
      return success();
    writeStatistics(output->os(), fingerprint, probes);
    return report(output->commit());
  }

  LogicalResult calibrate(ModuleOp module) {
    FailureOr<std::vector<Probe>> probes = createProbes(module);
    if (failed(probes) || failed(findValidLayers(module)))
      return failure();
    if (calibration.empty() && statistics.empty())
      return keepRanges(module, *probes);
    std::string function = entry;
    if (!probes->empty()) {
      if (failed(verifyHasValues(module, "calibration")))
        return failure();
      if (function.empty())
        function = findProbedFunction(*probes);
    } else if (!calibration.empty()) {
      emitWarning(module.getLoc()) << "no site needs calibration, so '"
                                   << calibration.getValue() << "' is not read";
    }
    if (failed(gather(module, *probes, function)))
      return failure();
    setRanges(&getContext(), *probes);
    fitFunctions(module);

    AnnotateOp unreached = findUnreached(*probes, function);
    if (!unreached)
      return success();
    if (saveStatistics.empty())
      return emitError(unreached.getLoc())
             << "no calibration sample reached site '" << unreached.getSite()
             << "'; add samples that do, or keep it float";
    emitWarning(unreached.getLoc())
        << "no calibration sample reached site '" << unreached.getSite()
        << "', so it has no range until merged with statistics that do";
    return success();
  }

  void runOnOperation() override {
    if (failed(calibrate(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
