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

/// A proposal aims this far below the bound, and lower after each miss.
constexpr double kFirstAim = 0.9;
/// After this many misses the promotions grow by half, so that trials stay few.
constexpr int kPatience = 4;

namespace {
class Widening {
public:
  Widening(Trials &trials, Planner &planner, const LossBound &bound)
      : trials(trials), planner(planner), bound(bound) {}

  std::unique_ptr<Trial> run(std::unique_ptr<Trial> base) {
    std::unique_ptr<Trial> best = std::move(base);
    Evaluation last = best->evaluation;
    for (levels = planner.getBase(); levels != planner.getWidest(); ++misses) {
      Levels missed = std::exchange(levels, proposeMore(last));
      if (levels == missed)
        continue;
      SEARCH_LOG() << "trying " << steps << " of " << planner.countPromotions()
                   << " promotions, at a cost of " << planner.getCost(levels);
      std::unique_ptr<Trial> trial = trials.run(planner.describe(levels));
      if (!trial)
        return nullptr;
      if (bound.isMetSafely(trial->evaluation)) {
        best.reset();
        return economize(std::move(trial), missed);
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

private:
  Levels proposeMore(const Evaluation &evaluation) {
    // One row that flips can make a miss look far worse than it is.
    constexpr double kLongestStride = 3;
    if (misses > kPatience)
      steps += steps / 2;
    ++steps;
    if (steps > planner.countPromotions())
      return planner.getWidest();
    Losses predicted = planner.predict(levels);
    Losses budgets = bound.getBudgets(predicted, evaluation);
    for (auto [budget, loss] : llvm::zip_equal(budgets, predicted)) {
      budget *= std::pow(kFirstAim, misses + 1);
      if (misses != 0 && loss <= 1)
        budget = std::max(budget, loss / kLongestStride);
    }
    return planner.propose(budgets, steps);
  }

  /// One more trial, if the one that passed has room for a much cheaper mix.
  std::unique_ptr<Trial> economize(std::unique_ptr<Trial> passed,
                                   const Levels &missed) {
    constexpr double kWorthATrial = 0.93;
    Losses budgets =
        bound.getBudgets(planner.predict(levels), passed->evaluation);
    for (double &budget : budgets)
      budget *= kFirstAim;
    size_t fewerSteps = 0;
    Levels fewer = planner.propose(budgets, fewerSteps);
    if (planner.getCost(fewer) > kWorthATrial * planner.getCost(levels) ||
        planner.getCost(fewer) <= planner.getCost(missed))
      return passed;
    SEARCH_LOG() << "trying a cheaper mix, at a cost of "
                 << planner.getCost(fewer);
    std::unique_ptr<Trial> cheaper = trials.run(planner.describe(fewer));
    return !cheaper || bound.isMetSafely(cheaper->evaluation)
               ? std::move(cheaper)
               : std::move(passed);
  }

  Trials &trials;
  Planner &planner;
  const LossBound &bound;
  /// The last mix, and the promotions that it was made of.
  Levels levels;
  size_t steps = 0;
  int misses = 0;
};
} // namespace

std::unique_ptr<Trial> widenUntilMet(Trials &trials, Planner &planner,
                                     std::unique_ptr<Trial> base,
                                     const LossBound &bound) {
  return Widening(trials, planner, bound).run(std::move(base));
}

} // namespace mlir::qgraph
