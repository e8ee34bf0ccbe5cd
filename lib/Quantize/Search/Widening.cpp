//===- Widening.cpp - The cheapest mix within a bound ---------------------===//
//
// The planner proposes, the real pipeline evaluates, and each evaluation
// corrects the scale of the next prediction.
//
//===----------------------------------------------------------------------===//

#include "Quantize/Search/Widening.h"

namespace mlir::qgraph {

Losses LossBound::getBudgets(const Losses &predicted,
                             const Evaluation &evaluation) const {
  // Large errors no longer add up, so they say little of small ones.
  constexpr double kSaturated = 0.1;
  Losses budgets;
  for (auto [sum, output] : llvm::zip_equal(predicted, evaluation.outputs)) {
    double scale = output.loss == 0 ? INFINITY : sum / getCautious(output);
    if (output.loss > kSaturated)
      scale = std::clamp(scale, 0.5, 1.0);
    budgets.push_back(scale * loss);
  }
  return budgets;
}

/// The budgets for the next proposal: below the bound, and lower after each
/// miss. `predicted` and `evaluation` are those of the last mix.
static Losses aimBelow(const LossBound &bound, const Losses &predicted,
                       const Evaluation &evaluation, int misses) {
  constexpr double kFirstAim = 0.9;
  // One row that flips can make a miss look far worse than it is.
  constexpr double kLongestStride = 3;
  Losses budgets = bound.getBudgets(predicted, evaluation);
  for (auto [budget, loss] : llvm::zip_equal(budgets, predicted)) {
    budget *= std::pow(kFirstAim, misses + 1);
    if (misses != 0 && loss <= 1)
      budget = std::max(budget, loss / kLongestStride);
  }
  return budgets;
}

/// One more trial, if the one that passed, with `levels`, has room for a much
/// cheaper mix. `missed` is the last mix that did not pass.
static std::unique_ptr<Trial> economize(Trials &trials, const Planner &planner,
                                        const LossBound &bound,
                                        std::unique_ptr<Trial> passed,
                                        const Levels &levels,
                                        const Levels &missed) {
  constexpr double kWorthATrial = 0.93;
  Losses budgets = aimBelow(bound, planner.predict(levels), passed->evaluation,
                            /*misses=*/0);
  size_t steps = 0;
  Levels fewer = planner.propose(budgets, steps);
  double cost = planner.getCost(fewer);
  if (cost > kWorthATrial * planner.getCost(levels) ||
      cost <= planner.getCost(missed))
    return passed;
  SEARCH_LOG() << "trying a cheaper mix, at a cost of " << cost;
  std::unique_ptr<Trial> cheaper = trials.run(planner.describe(fewer));
  return !cheaper || bound.isMetSafely(cheaper->evaluation) ? std::move(cheaper)
                                                            : std::move(passed);
}

std::unique_ptr<Trial> widenUntilMet(Trials &trials, Planner &planner,
                                     std::unique_ptr<Trial> base,
                                     const LossBound &bound) {
  // After this many misses the promotions grow by half, so that trials stay
  // few.
  constexpr int kPatience = 4;
  std::unique_ptr<Trial> best = std::move(base);
  // The last mix, its evaluation, and the promotions that it was made of.
  Levels levels = planner.getBase();
  Evaluation last = best->evaluation;
  size_t steps = 0;
  for (int misses = 0; levels != planner.getWidest(); ++misses) {
    if (misses > kPatience)
      steps += steps / 2;
    ++steps;
    Levels missed = levels;
    Losses budgets = aimBelow(bound, planner.predict(missed), last, misses);
    levels = steps > planner.countPromotions()
                 ? planner.getWidest()
                 : planner.propose(budgets, steps);
    if (levels == missed)
      continue;
    SEARCH_LOG() << "trying " << steps << " of " << planner.countPromotions()
                 << " promotions, at a cost of " << planner.getCost(levels);
    std::unique_ptr<Trial> trial = trials.run(planner.describe(levels));
    if (!trial)
      return nullptr;
    if (bound.isMetSafely(trial->evaluation)) {
      best.reset();
      return economize(trials, planner, bound, std::move(trial), levels,
                       missed);
    }
    last = trial->evaluation;
    if (last.getLoss() < best->evaluation.getLoss())
      best = std::move(trial);
    if (misses < kPatience && levels != planner.getWidest() &&
        planner.learnFrom(levels, last))
      steps = 0;
  }
  return best;
}

} // namespace mlir::qgraph
