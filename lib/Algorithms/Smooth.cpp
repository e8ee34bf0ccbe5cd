//===- Smooth.cpp - SmoothQuant and AWQ scaling ---------------------------===//
//
// x . W = (x / s) . (W * s), with a scale for each input channel. Each
// algorithm has a family of scales, of which the one with the least predicted
// rounding error is taken.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/Channels.h"
#include "Algorithms/Rescaling.h"
#include "Algorithms/WeightMatrix.h"
#include "Annotate/Sites.h"
#include "Layers/Kinds.h"
#include "Support/HeldWarnings.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

namespace {
/// The layers that read one tensor along the same axes.
struct InputReaders : Chain {
  Channels channels;
};

/// A reader that will be quantized.
struct RoundedReader {
  WeightMatrix matrix;
  LayerConfig config;
};

struct Family {
  /// A channel's scale, from its largest magnitude, its energy, its largest
  /// weight and 0 < alpha <= 1.
  double (*getScale)(double input, double energy, double weight, double alpha);
  /// The share of the error that may remain, for a division of its own to be
  /// worth its time.
  double worthwhile;
};

using Configs = llvm::StringMap<LayerConfig>;
} // namespace

/// The specs that each matrix layer would get.
static FailureOr<Configs> predictConfigs(ModuleOp module,
                                         const Quantizer &quantizer) {
  HeldWarnings repeatedLater(module.getContext());
  OwningOpRef<ModuleOp> copy = module.clone();
  if (failed(quantizer.annotate(*copy)))
    return failure();
  FailureOr<Sites> sites = resolveSites(*copy);
  if (failed(sites))
    return failure();
  auto groupOf = sites->mapMembers();
  Configs configs;
  for (const Layer &layer : findLayers(*copy)) {
    auto getSpec = [&](size_t operand) {
      const SharingGroup *group =
          groupOf.lookup(layer.operands[operand].get().getDefiningOp());
      return group ? dyn_cast<SpecAttr>(group->spec) : nullptr;
    };
    if (isMatrixLayer(layer) && getSpec(1))
      configs[layer.name] = {getSpec(0), getSpec(1)};
  }
  return configs;
}

/// Convolutions are scaled only where the layer before can take the division,
/// since it would end their run of integers.
static std::vector<InputReaders> groupByInput(ArrayRef<Layer> layers,
                                              const Configs &configs) {
  llvm::MapVector<InputKey, InputReaders> groups;
  for (const Layer &layer : layers)
    if (isRescalable(layer) && configs.contains(layer.name))
      groups[getInputKey(layer)].readers.push_back(&layer);
  for (const Chain &chain : findChains(layers)) {
    auto *group = groups.find(getInputKey(*chain.readers.front()));
    SpecAttr spec = configs.lookup(chain.source->name).weight;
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

/// The distance between two codes, for values in [low, high].
static double getStep(SpecAttr spec, double low, double high) {
  double width = spec.getSymmetric() ? 2 * std::max(-low, high) : high - low;
  return width / double(spec.getMax() - spec.getMin());
}

/// The mean over the rows of weight * step^2.
static double predictInputNoise(const Channels &channels, SpecAttr spec,
                                ArrayRef<float> scales) {
  double noise = 0;
  float low = 0, high = 0;
  if (!spec.getDynamic()) {
    for (auto [k, scale] : llvm::enumerate(scales)) {
      low = std::min(low, channels.lows[k] / scale);
      high = std::max(high, channels.highs[k] / scale);
    }
    return std::pow(getStep(spec, low, high), 2) * channels.weights /
           double(channels.rows);
  }
  for (const std::vector<float> &row : channels.kept) {
    high = 0;
    for (auto [x, scale] : llvm::zip_equal(row, scales))
      high = std::max(high, std::abs(x) / scale);
    noise += std::pow(getStep(spec, 0, high), 2);
  }
  return noise / double(channels.kept.size());
}

/// 12 times the mean squared error of a row of results, if each rounding adds
/// independent noise that is uniform over its step.
static double predictError(const Channels &channels, RoundedReader &reader,
                           ArrayRef<float> scales) {
  constexpr int64_t kEnoughRows = 128;
  WeightMatrix &matrix = reader.matrix;
  SpecAttr spec = reader.config.weight;
  int64_t groupSize =
      spec.getGroupSize() ? spec.getGroupSize() : matrix.columns;
  int64_t stride =
      matrix.groups == 1 ? std::max<int64_t>(matrix.rows / kEnoughRows, 1) : 1;
  std::vector<double> energies(scales.size());
  for (auto [energy, square, scale] :
       llvm::zip_equal(energies, channels.squares, scales))
    energy = square / double(channels.rows) / (double(scale) * scale);

  double error = 0, weightSquares = 0;
  for (int64_t row = 0; row < matrix.rows; row += stride) {
    double low = 0, high = 0, energy = 0;
    int64_t left = groupSize;
    auto endGroup = [&] {
      error += std::pow(getStep(spec, low, high), 2) * energy;
      low = high = energy = 0;
      left = groupSize;
    };
    matrix.forEachIn(row, [&](double value, int64_t, int64_t channel) {
      value *= scales[channel];
      low = std::min(low, value);
      high = std::max(high, value);
      weightSquares += value * value;
      energy += energies[channel];
      if (--left == 0)
        endGroup();
    });
    endGroup();
  }
  if (reader.config.activation)
    error += predictInputNoise(channels, reader.config.activation, scales) *
             weightSquares;
  return error * double(stride);
}

/// Scales around 1, within a ratio of 2^16. A channel that the samples left at
/// 0, or that has no weights, gets 1.
static std::vector<float> proposeScales(const Channels &channels,
                                        ArrayRef<float> largestWeights,
                                        const Family &family, double alpha) {
  std::vector<float> logs;
  double sum = 0, count = 0;
  for (auto [k, weight] : llvm::enumerate(largestWeights)) {
    logs.push_back(channels.squares[k] == 0 || weight == 0
                       ? NAN
                       : float(std::log2(family.getScale(
                             std::max(-channels.lows[k], channels.highs[k]),
                             channels.squares[k], weight, alpha))));
    if (std::isfinite(logs.back())) {
      sum += logs.back();
      ++count;
    }
  }
  const double kLow = getenv("XL") ? atof(getenv("XL")) : 8;
  for (float &value : logs)
    value = std::isfinite(value)
                ? float(std::exp2(std::clamp(value - sum / count, -kLow, 8.0)))
                : 1;
  return logs;
}

/// Empty if no scales are worth it.
static std::vector<float> chooseScales(const InputReaders &group,
                                       const Configs &configs,
                                       const Family &family) {
  const Channels &channels = group.channels;
  if (channels.rows == 0 ||
      (group.source && !WeightMatrix::read(*group.source)))
    return {};
  std::vector<RoundedReader> readers;
  std::vector<float> largest(channels.squares.size()), best;
  for (const Layer *layer : group.readers) {
    std::optional<WeightMatrix> matrix = WeightMatrix::read(*layer);
    if (!matrix)
      return {};
    matrix->forEach([&](float value, int64_t, int64_t k) {
      largest[k] = std::max(largest[k], std::abs(value));
    });
    readers.push_back({std::move(*matrix), configs.at(layer->name)});
  }
  auto predict = [&](ArrayRef<float> scales) {
    double error = 0;
    for (RoundedReader &reader : readers)
      error += predictError(channels, reader, scales);
    return error;
  };
  double least =
      family.worthwhile * predict(std::vector<float>(largest.size(), 1));
  for (int tenths = 1; tenths <= 10; ++tenths) {
    std::vector<float> scales =
        proposeScales(channels, largest, family, tenths / 10.0);
    if (double error = predict(scales); error < least) {
      least = error;
      best = std::move(scales);
    }
  }
  return best;
}

static LogicalResult smooth(ModuleOp module, const Quantizer &quantizer,
                            const Sampling &sampling, const Family &family) {
  const size_t kEnoughSamples = getenv("XS") ? atoi(getenv("XS")) : 16;
  FailureOr<std::vector<Layer>> layers =
      findLayersWithValues(module, "scaling");
  if (failed(layers) || failed(requireSamples(module, sampling, "scaling")))
    return failure();
  FailureOr<Configs> configs = predictConfigs(module, quantizer);
  if (failed(configs))
    return failure();
  std::vector<InputReaders> groups = groupByInput(*layers, *configs);
  if (groups.empty())
    return success();
  std::vector<Watch> watches;
  watches.reserve(groups.size());
  for (InputReaders &group : groups)
    watches.push_back(group.channels.watch(*group.readers.front()));
  if (failed(watchRuns(module, watches, sampling.limitTo(kEnoughSamples))))
    return failure();
  std::vector<Rescaling> rescalings(groups.size());
  parallelFor(module.getContext(), 0, groups.size(), [&](size_t index) {
    const InputReaders &group = groups[index];
    rescalings[index] = {{group.source, group.readers},
                         chooseScales(group, *configs, family)};
  });
  llvm::erase_if(rescalings, [](const Rescaling &rescaling) {
    return rescaling.scales.empty();
  });
  rescale(module, rescalings);
  return success();
}

LogicalResult smoothQuant(ModuleOp module, const Quantizer &quantizer,
                          const Sampling &sampling) {
  auto getScale = [](double input, double, double weight, double alpha) {
    return std::pow(input, alpha) / std::pow(weight, 1 - alpha);
  };
  return smooth(module, quantizer, sampling, {getScale, /*worthwhile=*/0.8});
}

LogicalResult scaleByAwq(ModuleOp module, const Quantizer &quantizer,
                         const Sampling &sampling) {
  auto getScale = [](double, double energy, double, double alpha) {
    return std::pow(energy, alpha / 2);
  };
  return smooth(module, quantizer, sampling, {getScale, /*worthwhile=*/0.95});
}

} // namespace mlir::qgraph
