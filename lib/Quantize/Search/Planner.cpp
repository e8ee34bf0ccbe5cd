//===- Planner.cpp - Predicting the losses of a mix -----------------------===//

#include "Quantize/Search/Planner.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

FailureOr<Planner> Planner::create(Trials &trials, const Verdict &base,
                                   double allowed) {
  FailureOr<Quantizer> quantizer =
      trials.getPipeline().createOwnQuantizer(trials.getFloatModel());
  if (failed(quantizer))
    return failure();
  Planner planner;
  planner.switches = trials.getSwitches();
  planner.ladders =
      addWiderLevels(planner.switches, *quantizer, trials.getWork());
  // Together, the layers below this take a quarter of the loss allowed.
  auto sensitivities = trials.probe(
      planner.switches, &base, allowed / double(4 * planner.switches.size()));
  if (failed(sensitivities))
    return failure();
  planner.sensitivities = std::move(*sensitivities);
  for (const Switch &each : planner.switches)
    planner.weightCounts.push_back(trials.getWork().countWeights(*each.layer));
  for (const OutputVerdict &output : base.outputs)
    planner.importance.push_back(output.loss / base.getLoss());
  planner.risks.resize(base.outputs.size());
  planner.joinTiedLayers();
  planner.rank();
  return planner;
}

/// A model can damp an error on most samples, and flip on a few. So what the
/// probes missed is put down to the layers that disturb the most on the way.
bool Planner::explain(const Levels &levels, const Verdict &verdict) {
  constexpr double kSurprise = 2;
  double peaks = 0;
  for (auto [own, level] : llvm::zip_equal(sensitivities, levels))
    peaks += own[level].peak;
  bool isSurprised = false;
  for (auto [risk, predicted, output] :
       llvm::zip_equal(risks, predict(levels), verdict.outputs)) {
    if (peaks == 0 || output.loss <= kSurprise * predicted ||
        output.loss < verdict.getLoss() / kSurprise)
      continue;
    risk += (std::min(output.loss, 1.0) - std::min(predicted, 1.0)) / peaks;
    isSurprised = true;
  }
  if (isSurprised)
    rank();
  return isSurprised;
}

double Planner::getLoss(size_t index, int32_t level, size_t output) const {
  const Effect &effect = sensitivities[index][level];
  return effect.losses[output] + risks[output] * effect.peak;
}

double Planner::getHarm(size_t index, int32_t level) const {
  double harm = 0;
  for (auto [output, weight] : llvm::enumerate(importance))
    harm += weight * getLoss(index, level, output);
  return harm;
}

/// A leader takes over the losses of its followers.
void Planner::joinTiedLayers() {
  for (auto [index, ladder] : llvm::enumerate(ladders)) {
    if (index == ladder.leader)
      continue;
    for (auto [own, shared] :
         llvm::zip_equal(sensitivities[index], sensitivities[ladder.leader])) {
      shared.peak += std::exchange(own.peak, 0);
      for (auto [part, joint] : llvm::zip_equal(own.losses, shared.losses))
        joint += std::exchange(part, 0);
    }
  }
}

void Planner::rank() {
  keeper.reset();
  promotions.clear();
  bool hasRuledProduct = false;
  for (auto [index, each] : llvm::enumerate(switches)) {
    if (!isProduct(*each.layer))
      continue;
    hasRuledProduct |= !each.isFree();
    size_t leader = ladders[index].leader;
    for (int32_t level : llvm::seq(each.getFloatLevel()))
      if (!keeper ||
          getHarm(leader, level) < getHarm(keeper->item, keeper->level))
        keeper = {leader, level};
  }
  if (hasRuledProduct)
    keeper.reset();
  std::vector<SmallVector<Choice>> choices(switches.size());
  for (auto [index, own] : llvm::enumerate(choices)) {
    for (auto [level, cost] : llvm::enumerate(ladders[index].costs))
      own.push_back({cost, getHarm(index, int32_t(level))});
    if (!switches[index].isFree())
      own.truncate(1);
    else if (keeper && keeper->item == index)
      own.pop_back();
  }
  promoteGreedily(choices, [&](Promotion step) {
    promotions.push_back(step);
    return true;
  });
}

Levels Planner::getWidest() const {
  Levels levels;
  for (const Switch &each : switches)
    levels.push_back(each.isFree() ? each.getFloatLevel() : 0);
  if (keeper)
    levels[keeper->item] = keeper->level;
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
  for (auto [index, each] : llvm::enumerate(switches))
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
  steps =
      least + (llvm::partition_point(counts,
                                     [&](size_t count) {
                                       return !keepsTo(predict(promote(count)),
                                                       budgets);
                                     }) -
               counts.begin());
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

SmallVector<size_t> Planner::sortByHarm() const {
  auto order =
      llvm::filter_to_vector<6>(llvm::seq(switches.size()), [&](size_t index) {
        return ladders[index].leader == index;
      });
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::pair(getHarm(b), a) < std::pair(getHarm(a), b);
  });
  return order;
}

SmallVector<size_t> Planner::findOutliers() const {
  // At most a tenth of the layers, each far above the mean of the others. They
  // hold at most about a third of the weights, unless one causes nearly all.
  constexpr double kFarAbove = 8, kMostWeights = 0.35, kLittleLeft = 0.1;
  SmallVector<size_t> order = sortByHarm();
  std::vector<double> rests(order.size() + 1);
  double weightsLeft = 0;
  for (size_t place : llvm::reverse(llvm::seq(order.size()))) {
    rests[place] = rests[place + 1] + getHarm(order[place]);
    weightsLeft += kMostWeights * weightCounts[order[place]];
  }
  size_t found = 0, most = std::max<size_t>(order.size() / 10, 1);
  for (size_t count = 1; count <= most && count < order.size(); ++count) {
    size_t last = order[count - 1];
    if ((weightsLeft -= weightCounts[last]) < 0 &&
        (count > 1 || rests[1] > kLittleLeft * rests.front()))
      break;
    if (rests[count] < rests.front() / 2 &&
        getHarm(last) > kFarAbove * rests[count] / double(order.size() - count))
      found = count;
  }
  order.truncate(found);
  return order;
}

Levels Planner::tame(ArrayRef<size_t> outliers) const {
  SmallVector<size_t> order = sortByHarm();
  double rest = 0;
  for (size_t index : ArrayRef(order).drop_front(outliers.size()))
    rest += getHarm(index);
  // Together they may add a quarter to the loss of the others.
  double enough = rest / double(4 * outliers.size());
  Levels levels = getBase();
  for (size_t index : outliers)
    while (switches[index].isFree() && getHarm(index, levels[index]) > enough)
      ++levels[index];
  return levels;
}

SmallVector<size_t> Planner::findRuledCulprits() const {
  SmallVector<size_t> order = sortByHarm();
  llvm::erase_if(order, [&](size_t index) { return switches[index].isFree(); });
  double worst = order.empty() ? 0 : getHarm(order.front());
  llvm::erase_if(order,
                 [&](size_t index) { return getHarm(index) < worst / 10; });
  return order;
}

double Planner::getCost(const Levels &levels) const {
  double cost = 0;
  for (const Ladder &ladder : ladders)
    cost += ladder.costs[levels[ladder.leader]];
  return cost;
}

std::vector<WidenedLayer> Planner::describe(const Levels &levels) const {
  double all = 0;
  for (size_t index : llvm::seq(switches.size()))
    all += getHarm(index);
  // Layers with one weight share its blame.
  std::vector<double> readers(switches.size());
  for (const Ladder &ladder : ladders)
    ++readers[ladder.leader];
  std::vector<WidenedLayer> widened;
  for (auto [each, ladder] : llvm::zip_equal(switches, ladders))
    if (int32_t level = levels[ladder.leader]; level != 0)
      widened.push_back(
          {each.layer, ladder.schemes[level],
           all == 0 ? 0
                    : getHarm(ladder.leader) / all / readers[ladder.leader]});
  return widened;
}

} // namespace mlir::qgraph
