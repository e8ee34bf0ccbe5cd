//===- ChannelScaling.cpp - What SmoothQuant and AWQ share ----------------===//

#include "Algorithms/ChannelScaling.h"
#include "Annotate/Constraints.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Threading.h"
#include "qgraph/Kind.h"
#include "qgraph/Target.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

namespace {
/// The layers that read one tensor along the same axes.
struct InputReaders : Chain {
  ChannelStatistics channels;
};

struct Proposal {
  /// Empty if none are worth it.
  std::vector<float> scales;
  Prediction error;
  bool isPerToken = false;
};
} // namespace

/// The layers to scale. A convolution is scaled only if the layer before it can
/// take the division into its weights, since a float op would end their run of
/// integers.
static std::vector<InputReaders> groupByInput(ArrayRef<Layer> layers,
                                              const PlannedLayers &configs) {
  llvm::MapVector<InputKey, InputReaders> groups;
  for (const Layer &layer : layers) {
    // Dividing an argument that arrives as integers would round it twice.
    PlannedLayer plan = configs.lookup(layer.name);
    if (plan.config.weight && !plan.readsQuantizedArgument &&
        isRescalable(layer))
      groups[getInputKey(layer)].readers.push_back(&layer);
  }
  for (const Chain &chain : findChains(layers)) {
    auto *group = groups.find(getInputKey(*chain.readers.front()));
    SpecAttr spec = configs.lookup(chain.source->name).config.weight;
    if (group != groups.end() &&
        (!spec || spec.getGranularity() != Granularity::Tensor) &&
        std::is_permutation(chain.readers.begin(), chain.readers.end(),
                            group->second.readers.begin(),
                            group->second.readers.end()))
      group->second.source = chain.source;
  }
  std::vector<InputReaders> scalable;
  for (InputReaders &group : llvm::make_second_range(groups))
    if (group.source ||
        llvm::none_of(llvm::make_pointee_range(group.readers), isConvolution))
      scalable.push_back(std::move(group));
  return scalable;
}

/// The family's scales for `alpha`, divided by their median. A channel that the
/// samples left at 0 gets 1.
static std::vector<float> proposeScales(ArrayRef<float> peaks,
                                        ArrayRef<double> energies,
                                        ArrayRef<float> largestWeights,
                                        const ScaleFamily &family,
                                        double alpha) {
  std::vector<float> scales, known;
  for (auto [peak, energy, weight] :
       llvm::zip_equal(peaks, energies, largestWeights)) {
    scales.push_back(float(family.getScale(peak, energy, weight, alpha)));
    if (std::isnormal(scales.back()))
      known.push_back(scales.back());
  }
  if (known.empty())
    known = {1};
  auto median = known.begin() + ptrdiff_t(known.size() / 2);
  std::nth_element(known.begin(), median, known.end());
  for (float &scale : scales)
    scale =
        scale > 0 ? std::clamp(scale / *median, family.leastScale, 256.0F) : 1;

  return scales;
}

/// Takes scales and a range from one half of the samples, and returns by what
/// factor the other half exceeds that range. A neuron that seldom fires makes
/// it large. With alpha = 0, nothing is scaled.
static double measureOverfit(const ChannelStatistics &channels,
                             ArrayRef<float> largestWeights,
                             const ScaleFamily &family, double alpha) {
  double overfit = 1;
  for (size_t half = 0; half < 2 && channels.batches > 1; ++half) {
    std::array<float, 2> ranges = {};
    for (auto [k, scale] :
         llvm::enumerate(proposeScales(channels.peaks[half], channels.squares,
                                       largestWeights, family, alpha)))
      for (size_t each : {0, 1})
        ranges[each] = std::max(ranges[each], channels.peaks[each][k] /
                                                  (alpha == 0 ? 1 : scale));
    overfit *= std::sqrt(std::max(1.0F, ranges[1 - half] / ranges[half]));
  }
  return overfit;
}

static Proposal chooseScales(const ChannelStatistics &channels,
                             MutableArrayRef<WeightMatrix> matrices,
                             ArrayRef<LayerConfig> configs,
                             const ScaleFamily &family) {
  std::vector<float> largest(channels.squares.size());
  for (WeightMatrix &matrix : matrices)
    matrix.forEach([&](float value, int64_t, int64_t k) {
      largest[k] = std::max(largest[k], std::abs(value));
    });
  auto predict = [&](ArrayRef<float> scales) {
    Prediction all;
    for (auto [matrix, config] : llvm::zip_equal(matrices, configs)) {
      Prediction own = predictError(channels, matrix, config, scales);
      all = {all.signal + own.signal, all.noise + own.noise};
    }
    return all;
  };
  Proposal best{{}, predict(std::vector<float>(largest.size(), 1))};
  double least = family.mostErrorLeft * best.error.noise;
  std::vector<float> peaks = channels.peaks[0];
  for (auto [peak, other] : llvm::zip_equal(peaks, channels.peaks[1]))
    peak = std::max(peak, other);
  // Other inputs would be clipped if the scales fit the samples too closely.
  double mostOverfit = !configs.front().activation
                           ? INFINITY
                           : 1.4 * measureOverfit(channels, largest, family, 0);
  for (int tenths = 1; tenths <= 10; ++tenths) {
    double alpha = tenths / 10.0;
    if (measureOverfit(channels, largest, family, alpha) > mostOverfit)
      break;
    std::vector<float> scales =
        proposeScales(peaks, channels.squares, largest, family, alpha);

    if (Prediction error = predict(scales); error.noise < least) {
      least = error.noise;
      best = {std::move(scales), error};
    }
  }
  return best;
}

/// With fewer, the scales would fit the samples and harm all other inputs.
static bool hasEnoughExamples(const InputReaders &group) {
  constexpr int64_t kFewestExamples = 16;
  return group.channels.examples >= kFewestExamples;
}

static Proposal propose(const InputReaders &group, const PlannedLayers &configs,
                        ScaleFamily family) {
  // A layer keeps its static scale if the noise is 30 dB below the signal, or
  // within 3 dB of the noise with a scale for each token.
  constexpr double kQuiet = 1e-3, kNear = 2;
  if (!hasEnoughExamples(group) ||
      (group.source && !WeightMatrix::read(*group.source)))
    return {};
  std::vector<WeightMatrix> matrices;
  SmallVector<LayerConfig> planned, perToken;
  bool hasChoice = false;
  for (const Layer *layer : group.readers) {
    std::optional<WeightMatrix> matrix = WeightMatrix::read(*layer);
    if (!matrix)
      return {};
    matrices.push_back(std::move(*matrix));
    const PlannedLayer &own = configs.at(layer->name);
    planned.push_back(own.config);
    // The noise model is for scales that follow from the samples.
    if (own.readsFixedScale)
      planned.back().activation = nullptr;
    perToken.push_back(own.perToken.value_or(planned.back()));
    hasChoice |= family.allowsPerToken && own.perToken.has_value();
  }
  // A channel that is enlarged might later exceed a static range.
  if (SpecAttr input = planned.front().activation; input && !input.getDynamic())
    family.leastScale = 1;
  Proposal best = chooseScales(group.channels, matrices, planned, family);
  if (!hasChoice || best.error.noise <= kQuiet * best.error.signal)
    return best;
  Proposal other = chooseScales(group.channels, matrices, perToken, family);
  other.isPerToken = true;
  return best.error.noise > kNear * other.error.noise ? other : best;
}

static LogicalResult scaleChannels(AlgorithmContext &context,
                                   const ScaleFamily &family) {
  ModuleOp module = context.getModule();
  FailureOr<PlannedLayers> configs = context.planLayers();
  if (failed(configs))
    return failure();
  std::vector<InputReaders> groups =
      groupByInput(context.getLayers(), *configs);
  if (groups.empty())
    return success();
  auto watches = llvm::map_to_vector<0>(groups, [](InputReaders &group) {
    return group.channels.watch(*group.readers.front());
  });
  if (failed(context.watch(watches)))
    return failure();
  std::vector<Proposal> proposals(groups.size());
  parallelFor(module.getContext(), 0, groups.size(), [&](size_t index) {
    proposals[index] = propose(groups[index], *configs, family);
  });
  std::vector<Rescaling> rescalings;
  SmallVector<const Layer *> unseen;
  for (auto [group, proposal] : llvm::zip_equal(groups, proposals)) {
    LDBG("qgraph-algorithms")
        << group.readers.front()->name
        << (proposal.scales.empty() ? ": not scaled" : ": scaled")
        << (proposal.isPerToken ? ", per token" : "") << ", predicted noise "
        << proposal.error.noise << " on signal " << proposal.error.signal;
    if (!hasEnoughExamples(group))
      llvm::append_range(unseen, group.readers);
    if (!proposal.scales.empty())
      rescalings.push_back({{group.source, group.readers}, proposal.scales});
    for (const Layer *layer : group.readers)
      if (proposal.isPerToken && configs->at(layer->name).perToken)
        layer->anchor->setAttr(kPerTokenAttr,
                               UnitAttr::get(module.getContext()));
  }
  context.warnOfLayers(unseen,
                       "met fewer than 16 tokens or images that are not all "
                       "0, and are not scaled; pass more samples");
  rescale(module, rescalings);
  return success();
}

/// Asks the target about an op like the one that divides a layer's input.
static std::optional<std::string> whyNoDivision(const Target &target,
                                                MLIRContext *context) {
  Block block;
  OpBuilder builder(context);
  builder.setInsertionPointToStart(&block);
  Location loc = builder.getUnknownLoc();
  Value x = block.addArgument(
      RankedTensorType::get({1, 1}, builder.getF32Type()), loc);
  auto product = linalg::MulOp::create(builder, loc, ValueRange{x, x}, x);
  if (target.getRuntimeKind() == RuntimeKind::Accelerator &&
      !target.runsOnAccelerator(product))
    return "its division between two layers would go through the host";
  if (std::optional<std::string> reason = target.whyOpRejected(product))
    return "it may divide floats between two layers, but " + *reason;
  return std::nullopt;
}

static std::optional<std::string> whyNoScaling(const Target &target,
                                               const ModelSummary &model,
                                               const ScaleFamily &family) {
  MLIRContext *context = model.module->getContext();
  if (std::optional<std::string> reason = whyNoDivision(target, context))
    return reason;
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  StringRef perToken = schemes.getTraits(model.scheme).perToken;
  if (family.allowsPerToken && !perToken.empty() &&
      !allowsScheme(schemes, target.getConstraints(), perToken))
    return "it may give a layer another scheme, which the target's constraints "
           "do not allow";
  return std::nullopt;
}

Algorithm createChannelScaling(StringRef name, ScaleFamily family) {
  auto run = [family](AlgorithmContext &context) {
    return scaleChannels(context, family);
  };
  Algorithm algorithm{name.str(), Algorithm::Stage::AfterPrepare, run};
  // Outliers may be in few samples, which calibration would then find.
  algorithm.samples = 256;
  algorithm.whyUnsuited = [family](const Target &target,
                                   const ModelSummary &model) {
    return whyNoScaling(target, model, family);
  };
  return algorithm;
}

} // namespace mlir::qgraph
