//===- Planner.cpp - Predicting the losses of a mix -----------------------===//

#include "Quantize/Search/Planner.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

FailureOr<Planner> Planner::create(Trials &trials, const Evaluation &base,
                                   double allowed) {
  Planner planner;
  planner.tunables = trials.getTunableLayers();
  planner.candidates =
      addWiderLevels(planner.tunables, trials.getPipeline().getOwnQuantizer(),
                     trials.getWork());
  // Together, the layers below this take a quarter of the loss allowed.
  auto sensitivities = trials.probe(
      planner.tunables, &base, allowed / double(4 * planner.tunables.size()));
  if (failed(sensitivities))
    return failure();
  planner.sensitivities = std::move(*sensitivities);
  for (const TunableLayer &each : planner.tunables)
    planner.weightCounts.push_back(trials.getWork().countWeights(*each.layer));
  for (const OutputEvaluation &output : base.outputs)
    planner.importance.push_back(output.loss / base.getLoss());
  planner.risks.resize(base.outputs.size());
  planner.joinTiedLayers();
  planner.orderPromotions();
  return planner;
}

/// A model can damp an error on most samples, and flip on a few. So what the
/// probes missed is put down to the layers that perturb the most on the way.
bool Planner::learnFrom(const Levels &levels, const Evaluation &evaluation) {
  constexpr double kSurprise = 2;
  double peaks = 0;
  for (auto [own, level] : llvm::zip_equal(sensitivities, levels))
    peaks += own[level].peak;
  bool isSurprised = false;
  for (auto [risk, predicted, output] :
       llvm::zip_equal(risks, predict(levels), evaluation.outputs)) {
    if (peaks == 0 || output.loss <= kSurprise * predicted ||
        output.loss < evaluation.getLoss() / kSurprise)
      continue;
    risk += (std::min(output.loss, 1.0) - std::min(predicted, 1.0)) / peaks;
    isSurprised = true;
  }
  if (isSurprised) {
    SEARCH_LOG() << "the probes missed much of this loss; ordering again";
    orderPromotions();
  }
  return isSurprised;
}

double Planner::getLoss(size_t index, int32_t level, size_t output) const {
  const Effect &effect = sensitivities[index][level];
  return effect.losses[output] + risks[output] * effect.peak;
}

double Planner::getWeightedLoss(size_t index, int32_t level) const {
  double sum = 0;
  for (auto [output, weight] : llvm::enumerate(importance))
    sum += weight * getLoss(index, level, output);
  return sum;
}

/// A leader takes over the losses of its followers.
void Planner::joinTiedLayers() {
  for (auto [index, own] : llvm::enumerate(candidates)) {
    if (index == own.leader)
      continue;
    for (auto [own, shared] :
         llvm::zip_equal(sensitivities[index], sensitivities[own.leader])) {
      shared.peak += std::exchange(own.peak, 0);
      for (auto [part, joint] : llvm::zip_equal(own.losses, shared.losses))
        joint += std::exchange(part, 0);
    }
  }
}

/// A mix in which every product is float would be no quantized model.
void Planner::chooseKeptProduct() {
  keptQuantized.reset();
  for (auto [index, each] : llvm::enumerate(tunables)) {
    if (!isProduct(*each.layer))
      continue;
    if (candidates[index].getWidestLevel() != each.getFloatLevel()) {
      keptQuantized.reset();
      return;
    }
    size_t leader = candidates[index].leader;
    for (int32_t level : llvm::seq(each.getFloatLevel()))
      if (!keptQuantized ||
          getWeightedLoss(leader, level) <
              getWeightedLoss(keptQuantized->item, keptQuantized->level))
        keptQuantized = {leader, level};
  }
}

void Planner::orderPromotions() {
  chooseKeptProduct();
  promotions.clear();
  std::vector<SmallVector<Choice>> choices(tunables.size());
  for (auto [index, own] : llvm::enumerate(choices)) {
    for (auto [level, cost] : llvm::enumerate(candidates[index].costs))
      own.push_back({cost, getWeightedLoss(index, int32_t(level))});
    if (keptQuantized && keptQuantized->item == index)
      own.pop_back();
  }
  promoteGreedily(choices, [&](Promotion step) {
    SEARCH_LOG() << "promotion " << promotions.size() + 1 << ": "
                 << tunables[step.item].layer->name << " to "
                 << candidates[step.item].schemes[step.level]
                 << " lowers its loss from " << getWeightedLoss(step.item)
                 << " to " << getWeightedLoss(step.item, step.level);
    promotions.push_back(step);
    return true;
  });
}

Levels Planner::getWidest() const {
  Levels levels;
  for (const Candidates &own : candidates)
    levels.push_back(own.getWidestLevel());
  if (keptQuantized)
    levels[keptQuantized->item] = keptQuantized->level;
  return levels;
}

void Planner::add(Losses &losses, size_t index, int32_t level,
                  double sign) const {
  for (auto [output, sum] : llvm::enumerate(losses))
    sum += sign * getLoss(index, level, output);
}

Losses Planner::predict(const Levels &levels) const {
  Losses losses(importance.size());
  for (auto [index, level] : llvm::enumerate(levels))
    add(losses, index, level);
  return losses;
}

Losses Planner::predictRuled() const {
  Losses losses(importance.size());
  for (auto [index, each] : llvm::enumerate(tunables))
    if (!each.isFree())
      add(losses, index, 0);
  return losses;
}

static bool keepsTo(const Losses &losses, const Losses &budgets) {
  return llvm::all_of_zip(losses, budgets, std::less_equal());
}

Levels Planner::promote(size_t steps) const {
  Levels levels = getBase();
  for (Promotion step : ArrayRef(promotions).take_front(steps))
    levels[step.item] = step.level;
  return levels;
}

Levels Planner::propose(const Losses &budgets, size_t &steps) const {
  size_t least = std::min(steps, promotions.size());
  auto counts = llvm::to_vector(llvm::seq(least, promotions.size()));
  auto exceedsBudgets = [&](size_t count) {
    return !keepsTo(predict(promote(count)), budgets);
  };
  steps =
      least + (llvm::partition_point(counts, exceedsBudgets) - counts.begin());
  Levels levels = promote(steps);
  // With no more steps than were asked for, the prediction has been too kind.
  if (steps == least)
    return levels;
  Losses losses = predict(levels);
  for (Promotion step : llvm::reverse(ArrayRef(promotions).take_front(steps))) {
    int32_t &level = levels[step.item];
    for (int32_t lower = 0; lower < level; ++lower) {
      Losses without = losses;
      add(without, step.item, level, /*sign=*/-1);
      add(without, step.item, lower);
      if (keepsTo(without, budgets)) {
        losses = without;
        level = lower;
      }
    }
  }
  return levels;
}

SmallVector<size_t> Planner::sortByLoss() const {
  auto order =
      llvm::filter_to_vector<6>(llvm::seq(tunables.size()), [&](size_t index) {
        return candidates[index].leader == index;
      });
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(-getWeightedLoss(a), a) <
           std::pair(-getWeightedLoss(b), b);
  });
  return order;
}

SmallVector<size_t> Planner::findOutliers() const {
  // At most a tenth of the layers, each far above the mean of the others. They
  // hold at most about a third of the weights, unless one causes nearly all.
  constexpr double kFarAbove = 8, kMostWeights = 0.35, kLittleLeft = 0.1;
  SmallVector<size_t> order = sortByLoss();
  // The loss of the layers from each place in that order on.
  std::vector<double> rests(order.size() + 1);
  double weightsLeft = 0;
  for (size_t place : llvm::reverse(llvm::seq(order.size()))) {
    rests[place] = rests[place + 1] + getWeightedLoss(order[place]);
    weightsLeft += kMostWeights * weightCounts[order[place]];
  }
  size_t found = 0, most = std::max<size_t>(order.size() / 10, 1);
  for (size_t count = 1; count <= most && count < order.size(); ++count) {
    size_t last = order[count - 1];
    weightsLeft -= weightCounts[last];
    bool causesNearlyAll =
        count == 1 && rests[1] <= kLittleLeft * rests.front();
    if (weightsLeft < 0 && !causesNearlyAll)
      break;
    if (rests[count] < rests.front() / 2 &&
        getWeightedLoss(last) >
            kFarAbove * rests[count] / double(order.size() - count))
      found = count;
  }
  order.truncate(found);
  return order;
}

Levels Planner::widenOutliers(ArrayRef<size_t> outliers) const {
  SmallVector<size_t> order = sortByLoss();
  double rest = 0;
  for (size_t index : ArrayRef(order).drop_front(outliers.size()))
    rest += getWeightedLoss(index);
  // Together they may add a quarter to the loss of the others.
  double enough = rest / double(4 * outliers.size());
  Levels levels = getBase();
  for (size_t index : outliers)
    while (levels[index] < candidates[index].getWidestLevel() &&
           getWeightedLoss(index, levels[index]) > enough)
      ++levels[index];
  return levels;
}

SmallVector<size_t> Planner::findRuledCauses() const {
  SmallVector<size_t> order = sortByLoss();
  llvm::erase_if(order, [&](size_t index) { return tunables[index].isFree(); });
  double worst = order.empty() ? 0 : getWeightedLoss(order.front());
  llvm::erase_if(
      order, [&](size_t index) { return getWeightedLoss(index) < worst / 10; });
  return order;
}

double Planner::getCost(const Levels &levels) const {
  double cost = 0;
  for (const Candidates &own : candidates)
    cost += own.costs[levels[own.leader]];
  return cost;
}

std::vector<WidenedLayer> Planner::describe(const Levels &levels) const {
  double all = 0;
  for (size_t index : llvm::seq(tunables.size()))
    all += getWeightedLoss(index);
  // Layers with one weight share its error.
  std::vector<double> readers(tunables.size());
  for (const Candidates &own : candidates)
    ++readers[own.leader];
  std::vector<WidenedLayer> widened;
  for (auto [each, own] : llvm::zip_equal(tunables, candidates))
    if (int32_t level = levels[own.leader]; level != 0)
      widened.push_back(
          {each.layer, own.schemes[level],
           all == 0 ? 0
                    : getWeightedLoss(own.leader) / all / readers[own.leader]});
  return widened;
}

} // namespace mlir::qgraph
