//===- Calibrate.cpp - Stage 2: ranges from sample runs -------------------===//

#include "Calibrate/Calibrate.h"
#include "Analysis/Constants.h"
#include "Annotate/Sites.h"
#include "Calibrate/ObservedRun.h"
#include "Calibrate/Statistics.h"
#include "Execution/Codegen.h"
#include "Formats/InputFiles.h"
#include "Layers/Validity.h"
#include "Support/FileClaims.h"
#include "Support/OutputFile.h"

#include "Support/PassDetail.h"
#include "mlir/IR/Threading.h"
#include "qgraph/Quantizer.h"
#include "llvm/Support/DebugLog.h"

#define DEBUG_TYPE "quant-calibrate"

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
      probes.push_back({op, NumberFormat::get(spec), std::move(*observer)});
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

/// Stored IR may lack the record of which ranges came from calibration. Such a
/// function has its decisions as text. Or it has none, but a version, and a
/// range without a record at every site.
static void recordEarlierCalibration(ModuleOp module, ArrayRef<Probe> probes) {
  DenseMap<Operation *, bool> isCurrent;
  for (const Probe &probe : probes)
    isCurrent[probe.op->getParentOfType<func::FuncOp>()] |=
        !hasManualRange(probe.op);
  module.walk([&](Operation *op) {
    if (Attribute decision = op->getAttr(kDecisionAttr))
      isCurrent[op->getParentOfType<func::FuncOp>()] =
          isa<DecisionAttr>(decision);
  });
  for (AnnotateOp op : llvm::map_range(probes, std::mem_fn(&Probe::op)))
    if (op.getRange() && module->hasAttr(kVersionAttr) &&
        !isCurrent[op->getParentOfType<func::FuncOp>()])
      setCalibratedRange(op, op.getRangeAttr());
}

static void setRanges(MLIRContext *context, MutableArrayRef<Probe> probes) {
  std::vector<Range> ranges(probes.size());
  parallelFor(context, 0, probes.size(), [&](size_t index) {
    ranges[index] = probes[index].observer->getRange(probes[index].format);
  });
  for (auto [probe, range] : llvm::zip_equal(probes, ranges)) {
    if (!probe.observer->isReached())
      continue;
    LDBG() << "site '" << probe.op.getSite()
           << "': " << probe.observer->getName() << " chooses [" << range.low
           << ", " << range.high << "]"
           << (hasManualRange(probe.op) ? ", but the range set by hand stays"
                                        : "");
    if (hasManualRange(probe.op))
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
    setCalibratedRange(probe.op, {range.low, range.high});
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
class Calibration {
public:
  Calibration(ModuleOp module, Sampling sampling, StatisticsFiles files,
              Observations *known)
      : module(module), sampling(std::move(sampling)), files(files),
        known(known) {}

  LogicalResult run() {
    FailureOr<std::vector<Probe>> created = createProbes(module);
    if (failed(created) || failed(findValidLayers(module)))
      return failure();
    probes = std::move(*created);
    if (sampling.path.empty() && files.merged.empty())
      return checkRangesWithoutSamples();
    if (!probes.empty()) {
      if (failed(verifyHasValues(module, "calibration")))
        return failure();
      if (sampling.entry.empty())
        sampling.entry = findProbedFunction(probes);
    }
    if (failed(known && !known->observers.empty() ? observeUnknownTensors()
                                                  : gather()))
      return failure();
    recordEarlierCalibration(module, probes);
    setRanges(module.getContext(), probes);
    for (Probe &probe : dynamicProbes)
      if (Range range = probe.observer->getRange(probe.format);
          probe.observer->isReached())
        setCalibratedRange(probe.op, {range.low, range.high});
    fitFunctions(module);
    return reportUnreached();
  }

private:
  /// Without samples or statistics, each site must have a range already.
  LogicalResult checkRangesWithoutSamples() {
    if (!files.saved.empty())
      return emitError(module.getLoc())
             << "there is nothing to save in '" << files.saved
             << "': pass calibration=PATH or statistics=PATH";
    for (Probe &probe : probes)
      if (!probe.op.getRange())
        return emitError(probe.op.getLoc())
               << "site '" << probe.op.getSite()
               << "' is static, so it needs calibration samples: pass "
                  "calibration=PATH, or use a dynamic scheme";
    return success();
  }

  /// Runs the samples, and shows their values to `watched` and to the probes of
  /// dynamic sites.
  LogicalResult observe(MutableArrayRef<Probe> watched) {
    if (sampling.path.empty() || watched.empty())
      return success();
    std::vector<Watch> watches;
    for (Probe &probe : watched) {
      auto see = [&probe](const WatchedTensor &seen) {
        if (!probe.observer->observe(seen.values))
          seen.problem =
              ("the model computes NaN at site '" + probe.op.getSite() + "'")
                  .str();
      };
      watches.push_back({&probe.op.getInputMutable(), {}, see});
    }
    for (Probe &probe : dynamicProbes) {
      auto see = [&probe](const WatchedTensor &seen) {
        probe.observer->observe(seen.values);
      };
      watches.push_back({&probe.op.getInputMutable(), {}, see});
    }
    sampling.loc = getFunctionLoc(watched.front().op);
    return watchRuns(module, watches, sampling, &sampling.entry);
  }

  /// Merges the statistics files and then the samples, and saves the result.
  LogicalResult gather() {
    auto report = [&](llvm::Error error) -> LogicalResult {
      if (!error)
        return success();
      return emitError(probes.empty() ? module.getLoc()
                                      : getFunctionLoc(probes.front().op))
             << llvm::toString(std::move(error));
    };
    // Opened first, so that a wrong path fails before a long run.
    std::unique_ptr<OutputFile> output;
    if (!files.saved.empty() &&
        failed(report(OutputFile::open(files.saved).moveInto(output))))
      return failure();
    Fingerprint fingerprint;
    if (output || !files.merged.empty())
      fingerprint = getFingerprint(module);
    for (const std::string &path : files.merged)
      if (failed(report(mergeStatistics(path, fingerprint, probes))))
        return failure();
    if (known)
      addDynamicProbes();
    if (failed(observe(probes)))
      return failure();
    for (Probe &probe : llvm::concat<Probe>(probes, dynamicProbes))
      if (known && probe.observer->isReached())
        known->observers.try_emplace(getObservationKey(probe), probe.observer);
    if (!output)
      return success();
    writeStatistics(output->os(), fingerprint, probes);
    return report(output->commit());
  }

  /// Reuses the observers of the first calibration, and runs the samples for
  /// the other tensors. These are not added to `known`, so that a result does
  /// not depend on which other annotations were tried before.
  LogicalResult observeUnknownTensors() {
    std::vector<Probe> missing;
    for (Probe &probe : probes) {
      if (auto found = known->observers.find(getObservationKey(probe));
          found != known->observers.end())
        probe.observer = found->second;
      else
        missing.push_back(probe);
    }
    return observe(missing);
  }

  void addDynamicProbes() {
    module.walk([&](AnnotateOp op) {
      // A site that is not symmetric holds probabilities, which stay dynamic.
      if (auto spec = dyn_cast<SpecAttr>(op.getSpec());
          spec && spec.getDynamic() && spec.getSymmetric() &&
          !isLeftToKernel(spec))
        dynamicProbes.push_back(
            {op, NumberFormat::forStorage(16, /*isUnsigned=*/false),
             cantFail(Observer::create(known->spareObserver))});
    });
  }

  /// Identifies a probe's tensor and observer in any annotation of this model:
  /// values are numbered in order, and the results of annotations are left out.
  std::pair<size_t, std::string> getObservationKey(Probe &probe) {
    if (valueNumbers.empty())
      module.walk([&](Block *block) {
        for (Value argument : block->getArguments())
          valueNumbers.try_emplace(argument, valueNumbers.size());
        for (Operation &op : *block)
          if (!isa<AnnotateOp>(op))
            for (Value result : op.getResults())
              valueNumbers.try_emplace(result, valueNumbers.size());
      });
    Value tensor = probe.op.getInput();
    while (auto earlier = tensor.getDefiningOp<AnnotateOp>())
      tensor = earlier.getInput();
    return {valueNumbers.at(tensor), probe.observer->getName().str()};
  }

  LogicalResult reportUnreached() {
    AnnotateOp unreached = findUnreached(probes, sampling.entry);
    if (!unreached)
      return success();
    if (files.saved.empty())
      return emitError(unreached.getLoc())
             << "no calibration sample reached site '" << unreached.getSite()
             << "'; add samples that do, or keep it float";
    emitWarning(unreached.getLoc())
        << "no calibration sample reached site '" << unreached.getSite()
        << "', so it has no range until merged with statistics that do";
    return success();
  }

  ModuleOp module;
  Sampling sampling;
  StatisticsFiles files;
  Observations *known;
  /// Dynamic sites need no range, but a search may want to make them static, so
  /// they are observed too if there is one.
  std::vector<Probe> probes, dynamicProbes;
  DenseMap<Value, size_t> valueNumbers;
};
} // namespace

LogicalResult calibrate(ModuleOp module, Sampling sampling,
                        StatisticsFiles files, Observations *known) {
  return Calibration(module, std::move(sampling), files, known).run();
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

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto sites = findSitesToCalibrate(module);
    if (succeeded(sites) && sites->empty() && !calibration.empty())
      emitWarning(module.getLoc()) << "no site needs calibration, so '"
                                   << calibration.getValue() << "' is not read";
    if (failed(sites))
      return signalPassFailure();
    auto entries =
        findSampledEntries(module, calibration, entry,
                           !statistics.empty() || !saveStatistics.empty());
    if (failed(entries))
      return signalPassFailure();
    for (const std::string &each : *entries)
      if (failed(calibrate(module, {calibration, each, threads, holdOut},
                           {*statistics, saveStatistics})))
        return signalPassFailure();
    siteCount += sites->size();
    manualCount += llvm::count_if(*sites, hasManualRange);
  }
};
} // namespace

} // namespace mlir::qgraph

#undef DEBUG_TYPE
