//===- Repair.cpp - Checking a result, and widening what ruins it ---------===//

#include "Dialect/Common.h"
#include "Quantize/Search/Searches.h"
#include "Quantize/Search/Trials.h"
#include "Quantize/Search/Widening.h"

namespace mlir::qgraph {

/// The check runs on samples that calibration has seen, so it asks for more
/// than 20 dB: `margin`, up to 1 dB by their scatter, and up to 1 dB if they
/// are few.
static LossBound getUsableBound(double margin, size_t calibrated) {
  margin += std::min(16 / double(calibrated), 1.0);
  return {kUsableLoss, 1 / toLoss(margin), 1 / toLoss(margin + 1)};
}

/// A repair has seen the samples once more.
constexpr double kCheckMargin = 0.5, kRepairMargin = 2;
/// What fewer bits must still reach: a result that is finite.
constexpr LossBound kFinite = {1e20, /*leastMargin=*/1, /*mostMargin=*/1};
constexpr StringLiteral kUsableText =
    "20 dB (for logits also a KL of 0.03, for labels 90% equal)";

static bool quantizesBorders(const Recipe &recipe) {
  return llvm::any_of(recipe.top.entries, [](const RecipeEntry &entry) {
    return (entry.key == "inputs" || entry.key == "outputs") &&
           StringRef(entry.value).equals_insensitive("quantized");
  });
}

namespace {
class Repair {
public:
  Repair(Trials &trials, std::unique_ptr<Trial> base)
      : trials(trials), trial(std::move(base)) {}

  LogicalResult run(bool hasFewBits) {
    const Evaluation &evaluation = trial->evaluation;
    size_t calibrated = trials.getValidationSet().countOffered();
    LossBound bound =
        hasFewBits ? kFinite : getUsableBound(kRepairMargin, calibrated);
    bool isSettled = false;
    // A recipe that a repair has saved gives that result again, if it may.
    if (trials.getPipeline().countWidenedLayers() != 0)
      isSettled = bound.isMet(evaluation);
    else if (hasFewBits)
      isSettled = evaluation.getLoss() <= kUsableLoss;
    else
      isSettled =
          getUsableBound(kCheckMargin, calibrated).isMetSafely(evaluation);
    SEARCH_LOG() << (isSettled ? "no repair is needed" : "a repair is needed");
    if (!isSettled) {
      // Under few bits, only a layer well above the mean needs its wider
      // levels.
      constexpr double kOutliersOnly = 4;
      bool seeksOutliers = hasFewBits && bound.isMet(evaluation);
      FailureOr<Planner> planner = Planner::create(
          trials, evaluation,
          seeksOutliers ? kOutliersOnly * kUsableLoss : kUsableLoss);
      if (failed(planner) || failed(seeksOutliers ? widenOutliers(*planner)
                                                  : meet(*planner, bound)))
        return failure();
    }
    acceptAndSummarize(trials, *trial);
    return success();
  }

private:
  LogicalResult meet(Planner &planner, const LossBound &bound) {
    // With less left, the other layers would all become float for the user's
    // sake.
    constexpr double kMostOfTheBudget = 0.8;
    Losses budgets =
        bound.getBudgets(planner.predict(planner.getBase()), trial->evaluation);
    Losses ruled = planner.predictRuled();
    SmallVector<size_t> causes = planner.findRuledCauses();
    double tolerance = 1;
    if (llvm::all_of_zip(ruled, budgets, [&](double loss, double budget) {
          return loss <= kMostOfTheBudget * budget;
        })) {
      trial = widenUntilMet(trials, planner, std::move(trial), bound);
      if (!trial || bound.isMet(trial->evaluation))
        return success(bool(trial));
      if (causes.empty() && !quantizesBorders(trials.getPipeline().recipe))
        return emitError(trials.getLoc())
               << "no mix of schemes with a quantized product reaches "
               << (bound.loss == kUsableLoss ? kUsableText : "a finite result")
               << "; at best " << describeWorst(trial->evaluation)
               << ". repair=false takes the model as it is, and min-sqnr sets "
                  "another bound";
      // A far cheaper mix may be hardly worse.
      tolerance = 2;
      budgets.assign(budgets.size(), bound.loss);
    }
    // The user's choices stand, and the other layers get a budget of their own.
    SEARCH_LOG() << "the layers with rules leave no room to meet the bound";
    for (auto [budget, loss] : llvm::zip_equal(budgets, ruled))
      budget += loss;
    size_t steps = 0;
    if (failed(improve(planner, planner.propose(budgets, steps), tolerance)))
      return failure();
    if (!bound.isMet(trial->evaluation))
      warnOfRules(planner, causes);
    return success();
  }

  LogicalResult widenOutliers(const Planner &planner) {
    SmallVector<size_t> outliers = planner.findOutliers();
    SEARCH_LOG() << outliers.size() << " layer(s) cause most of the loss";
    if (failed(improve(planner, planner.widenOutliers(outliers))))
      return failure();
    llvm::erase_if(outliers, [&](size_t index) {
      return planner.getTunableLayer(index).isFree();
    });
    if (!outliers.empty() && trial->evaluation.getLoss() > kUsableLoss)
      warnOfRules(planner, outliers);
    return success();
  }

  /// Takes the mix if its loss is below `tolerance` times the present one.
  LogicalResult improve(const Planner &planner, const Levels &levels,
                        double tolerance = 1) {
    if (trial->widened.empty() && levels == planner.getBase())
      return success();
    std::unique_ptr<Trial> other = trials.run(planner.describe(levels));
    if (!other)
      return failure();
    if (other->evaluation.getLoss() < tolerance * trial->evaluation.getLoss())
      trial = std::move(other);
    return success();
  }

  void warnOfRules(const Planner &planner, ArrayRef<size_t> causes) {
    constexpr size_t kMostNames = 8;
    // The saved recipe gives this result as it is.
    trials.getPipeline().options.repair = false;
    InFlightDiagnostic warning = emitWarning(trials.getLoc());
    warning << "the result is far from float: "
            << describeWorst(trial->evaluation)
            << "; the cause is what you chose for ";
    if (causes.empty())
      warning << "the quantized inputs and outputs";
    llvm::interleaveComma(
        causes.take_front(kMostNames), warning, [&](size_t index) {
          warning << "'"
                  << escapeControls(planner.getTunableLayer(index).layer->name)
                  << "'";
        });
    if (causes.size() > kMostNames)
      warning << " and " << causes.size() - kMostNames << " more";
  }

  Trials &trials;
  std::unique_ptr<Trial> trial;
};
} // namespace

static bool mayRepair(const Pipeline &pipeline) {
  const QuantizeOptions &options = pipeline.options;
  // Each mix may have other weights, which no statistics file fits.
  return options.repair && !pipeline.wantsPlainRounding &&
         (!pipeline.invalidatesStatistics() || !usesStatistics(options));
}

static LogicalResult check(ValidationSet validation, Pipeline &pipeline) {
  Trials trials(pipeline, std::move(validation));
  std::unique_ptr<Trial> trial =
      succeeded(trials.rescale()) ? trials.build() : nullptr;
  if (!trial)
    return failure();
  if (!evaluateOrAccept(trials, *trial))
    return success();
  bool fewBits =
      hasFewBits(trials.getLoc().getContext(), pipeline.getOwnQuantizer());
  if (mayRepair(pipeline))
    return Repair(trials, std::move(trial)).run(fewBits);
  acceptAndSummarize(
      trials, *trial,
      fewBits || trial->evaluation.getLoss() <= kUsableLoss
          ? ""
          : ("this misses " + kUsableText + ", and the repair is off").str());
  return success();
}

LogicalResult checkAndRepair(ModuleOp module, Pipeline &pipeline) {
  const QuantizeOptions &options = pipeline.options;
  std::string reason;
  if (!options.calibration.empty()) {
    // A step that needs these samples will report what is wrong with them.
    std::optional<HeldErrors> errors(std::in_place, module.getContext());
    FailureOr<ValidationSet> validation = openCheck(module, pipeline);
    reason = errors->getFirst();
    errors.reset();
    if (succeeded(validation))
      return check(std::move(*validation), pipeline);
  } else if (!options.statistics.empty()) {
    reason = "statistics hold no sample to run";
  }
  if (failed(pipeline.rescale(module)) || failed(pipeline.round(module)))
    return failure();
  if (!reason.empty())
    remarkNotChecked(module.getLoc(), reason);
  return success();
}

} // namespace mlir::qgraph
