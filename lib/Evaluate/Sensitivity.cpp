//===- Sensitivity.cpp - What each layer's rounding costs -----------------===//
//
// One block at a time is compiled. Each of its layers is rounded alone, at each
// level, which starts a perturbation, and the perturbations of earlier blocks
// pass through it in float. Only a few are carried on: the weakest are added
// up, and share what their sum does from there. So the layers that matter are
// followed alone to the outputs, and the time grows only as the depth does.
//
//===----------------------------------------------------------------------===//

#include "Evaluate/Sensitivity.h"
#include "Evaluate/BlockRunner.h"
#include "Evaluate/Perturbation.h"
#include "Support/Progress.h"

namespace mlir::qgraph {

constexpr size_t kCarriedPerturbations = 8;

size_t countProbeSamples(ArrayRef<Layer> layers, const Work &work,
                         size_t calibrated) {
  constexpr double kFewSeconds = 5e10, kRunsPerSample = 20, kEnough = 32;
  double operations = 1;
  for (const Layer &layer : layers)
    operations += work.countOperations(layer);
  double runs = std::max(double(calibrated), kFewSeconds / operations);
  return size_t(std::clamp(runs / kRunsPerSample, 1.0, kEnough));
}

namespace {
/// What a run of a block did to the results that it gives.
using ResultLosses = SmallVector<std::pair<size_t, double>>;

class Prober {
public:
  Prober(const Probing &probing, ArrayRef<Sample> samples)
      : probing(probing), samples(samples) {
    for (const TunableLayer &each : probing.tunables)
      sensitivities.emplace_back(
          each.getFloatLevel() + 1,
          Effect{Losses(this->probing.function.getNumResults())});
    probedLevels.resize(sensitivities.size(), 1);
  }

  FailureOr<std::vector<Sensitivity>> run() {
    // On so few samples hardly a label flips, so the error of the last layer
    // counts for integer results too.
    SmallVector<size_t> labels;
    for (auto [result, type] :
         llvm::enumerate(probing.function.getResultTypes()))
      if (getElementTypeOrSelf(type).isInteger())
        labels.push_back(result);
    Value last;
    for (const TunableLayer &each : probing.tunables)
      if (!labels.empty() &&
          each.layer->anchor->getParentOp() == probing.function)
        last = each.layer->result;
    std::vector<ModelBlock> blocks =
        cutIntoBlocks(probing.function, probing.tunables, probing.work, last);
    Progress progress("probing", blocks.size());
    for (const ModelBlock &each : blocks) {
      if (failed(visit(each)))
        return failure();
      progress.advance();
    }
    for (const Perturbation &perturbation : perturbations)
      for (size_t result : labels)
        attributeLosses(perturbation, {{result, perturbation.strength}});
    for (auto [levels, probed] : llvm::zip_equal(sensitivities, probedLevels))
      std::fill(levels.begin() + probed, levels.end() - 1, levels[probed - 1]);
    return std::move(sensitivities);
  }

private:
  LogicalResult visit(const ModelBlock &next) {
    block = &next;
    if (block->step.outputs.empty())
      return success();
    BlockRunner runner;
    if (failed(runner.compile(probing.function, *block, probing.tunables,
                              probing.threads)) ||
        failed(runExactly(runner)))
      return failure();
    auto isSpent = [&](const auto &entry) {
      return llvm::is_contained(block->spent, entry.first);
    };
    for (Perturbation &perturbation : perturbations) {
      if (llvm::none_of(block->step.inputs, [&](Value input) {
            return perturbation.tensors.contains(input);
          }))
        continue;
      ResultLosses losses = pass(runner, perturbation, std::nullopt);
      perturbation.tensors.remove_if(isSpent);
      perturbation.measure(exact);
      attributeLosses(perturbation, losses);
    }
    for (size_t place : llvm::seq(block->tunables.size()))
      probe(runner, place);
    exact.remove_if(isSpent);
    mergeWeakest();
    return success();
  }

  SmallVector<HostTensor> getInputs(const LiveTensors &changed,
                                    size_t sample) const {
    return llvm::map_to_vector(block->step.inputs, [&](Value value) {
      if (auto argument = dyn_cast<BlockArgument>(value))
        return samples[sample].tensors[argument.getArgNumber()];
      return (changed.contains(value) ? changed : exact)
          .find(value)
          ->second[sample];
    });
  }

  LogicalResult runExactly(BlockRunner &runner) {
    expected.clear();
    for (auto [index, sample] : llvm::enumerate(samples)) {
      auto outputs = runner.run(getInputs({}, index), std::nullopt);
      if (!outputs)
        return emitError(probing.function.getLoc())
               << sample.description << ": " << toString(outputs.takeError());
      expected.push_back(llvm::map_to_vector(
          *outputs, [](const HostTensor &x) { return copySparsely(x); }));
      for (size_t output : block->carried)
        exact[block->step.outputs[output]].push_back(expected.back()[output]);
    }
    return success();
  }

  /// Runs the block on the perturbed tensors, and adds those that it changes.
  ResultLosses pass(BlockRunner &runner, Perturbation &perturbation,
                    std::optional<BlockRunner::Setting> setting) {
    std::vector<ErrorSums> sums(block->results.size());
    LiveTensors outputs;
    for (auto [index, sample] : llvm::enumerate(samples)) {
      auto actual = llvm::expectedToOptional(
          runner.run(getInputs(perturbation.tensors, index), setting));
      if (!actual) {
        // A run that fails, as on an index out of range, gives no result at
        // all.
        perturbation.tensors.clear();
        return llvm::map_to_vector(
            llvm::seq<size_t>(probing.function.getNumResults()),
            [](size_t result) { return std::pair(result, kRuinedLoss); });
      }
      for (auto [own, place] : llvm::zip_equal(sums, block->results)) {
        auto [result, output] = place;
        const HostTensor &x = (*actual)[output], &y = expected[index][output];
        if (x.shape == y.shape)
          own += probing.metrics.compare(result, x, y, sample.tensors);
        else
          ++own.broken;
      }
      for (size_t output : block->carried)
        outputs[block->step.outputs[output]].push_back(
            copyTensor((*actual)[output]));
    }
    for (auto &[value, bySample] : outputs)
      if (!llvm::equal(llvm::map_range(bySample, getBytes),
                       llvm::map_range(exact[value], getBytes)))
        perturbation.tensors[value] = std::move(bySample);
    ResultLosses losses;
    for (auto [own, place] : llvm::zip_equal(sums, block->results)) {
      auto [result, output] = place;
      losses.emplace_back(result, own.getLoss(probing.metrics.getKind(
                                      result, expected[0][output].dtype, own)));
    }
    return losses;
  }

  void probe(BlockRunner &runner, size_t place) {
    size_t index = block->tunables[place];
    const TunableLayer &each = probing.tunables[index];
    for (int32_t level = 0; level < each.getFloatLevel(); ++level) {
      Perturbation perturbation{{}, {{index, level, /*share=*/1}}};
      ResultLosses losses = pass(runner, perturbation, {{place, level}});
      perturbation.measure(exact);
      double all =
          llvm::sum_of(llvm::make_second_range(losses), perturbation.strength);
      attributeLosses(perturbation, losses);
      perturbations.push_back(std::move(perturbation));
      probedLevels[index] = std::max(probedLevels[index], level + 1);
      if (all <= probing.negligible)
        return;
    }
  }

  void attributeLosses(const Perturbation &perturbation,
                       const ResultLosses &losses) {
    for (auto [layer, level, share] : perturbation.causes) {
      Effect &effect = sensitivities[layer][level];
      effect.peak = std::max(effect.peak, share * perturbation.strength);
      for (auto [result, loss] : losses)
        effect.losses[result] += share * loss;
    }
  }

  void mergeWeakest() {
    auto isStronger = [](const Perturbation &a, const Perturbation &b) {
      return a.strength > b.strength;
    };
    llvm::erase_if(perturbations,
                   [](const Perturbation &each) { return each.strength == 0; });
    while (perturbations.size() > kCarriedPerturbations) {
      llvm::sort(perturbations, isStronger);
      Perturbation weakest = std::move(perturbations.back());
      perturbations.pop_back();
      perturbations.back().absorb(std::move(weakest), exact);
    }
  }

  Probing probing;
  ArrayRef<Sample> samples;
  std::vector<Sensitivity> sensitivities;
  std::vector<int32_t> probedLevels;
  std::vector<Perturbation> perturbations;
  LiveTensors exact;
  const ModelBlock *block = nullptr;
  /// For each sample, the exact outputs of that block.
  std::vector<SmallVector<HostTensor>> expected;
};
} // namespace

FailureOr<std::vector<Sensitivity>>
measureSensitivities(const Probing &probing, ArrayRef<Sample> samples) {
  return Prober(probing, samples).run();
}

} // namespace mlir::qgraph
