//===- Smooth.cpp - SmoothQuant and AWQ scaling ---------------------------===//
//
// x . W = (x / s) . (W * s), with a scale for each input channel. Each
// algorithm has a family of scales, of which the one with the least predicted
// rounding error is taken.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/WeightMatrix.h"
#include "Calibrate/ObservedRun.h"
#include "Dialect/Common.h"
#include "Execution/Codegen.h"
#include "Layers/Constants.h"
#include "Layers/Layout.h"
#include "Layers/Validity.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Transforms.h"
#include "qgraph/Scheme.h"
#include "qrt/cpu.h"

#include <random>

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTAWQ
#define GEN_PASS_DEF_QUANTSMOOTH
#include "qgraph/Passes.h.inc"

namespace {
/// What the samples showed of one input channel. Its range includes 0.
struct Channel {
  float low = 0, high = 0;
  /// The sum over the rows of its share of their energy.
  double squares = 0;
};

/// The linear layers that read one tensor along the same axes.
struct Readers {
  const LayerOperand &getInput() const {
    return layers.front()->operands.front();
  }

  SmallVector<const Layer *> layers;
  std::vector<Channel> channels;
  /// The rows that are finite and not all zero, and the sum of 1 / their
  /// energy.
  int64_t rows = 0;
  double inverseEnergies = 0;
  /// A uniform choice among those rows, each scaled to an energy of 1.
  std::vector<std::vector<float>> kept;
  std::minstd_rand random;
};

struct Family {
  /// A channel's scale, from its statistics, its largest weight and 0 < alpha
  /// <= 1.
  double (*getScale)(const Channel &, double weight, double alpha);
  /// The share of the error that may remain, for the division to be worth its
  /// time.
  double worthwhile;
};

struct SmoothSettings {
  StringRef scheme, calibration, entry;
  SchemeOptions options;
  int threads;
};
} // namespace

/// Each row counts alike, as it does after a normalization. Otherwise one token
/// with huge activations would decide for all.
static void addRow(Readers &readers, ArrayRef<float> row) {
  constexpr size_t kKeptRows = 64;
  double energy = 0;
  for (float x : row)
    energy += double(x) * x;
  if (!std::isnormal(energy))
    return;
  readers.inverseEnergies += 1 / energy;
  for (auto [channel, x] : llvm::zip_equal(readers.channels, row))
    channel = {std::min(channel.low, x), std::max(channel.high, x),
               channel.squares + double(x) * x / energy};

  size_t slot = readers.random() % ++readers.rows;
  if (readers.kept.size() < kKeptRows) {
    slot = readers.kept.size();
    readers.kept.emplace_back(row.size());
  }
  if (slot < kKeptRows)
    llvm::transform(row, readers.kept[slot].begin(),
                    [&](float x) { return float(x / std::sqrt(energy)); });
}

static qrt_status observeChannels(qrt_context *context, int64_t site,
                                  const qrt_tensor *tensor) {
  if (!context)
    return QRT_INVALID_ARGUMENT;
  Readers &readers = (*static_cast<std::vector<Readers> *>(
      qrt_cpu_context_user_data(context)))[site];
  ArrayRef<float> values(
      static_cast<const float *>(tensor->data),
      ShapedType::getNumElements(ArrayRef(tensor->shape, tensor->rank)));
  for (size_t width = readers.channels.size(); !values.empty();
       values = values.drop_front(width))
    addRow(readers, values.take_front(width));
  return QRT_OK;
}

static std::vector<Readers> groupByInput(ArrayRef<Layer> layers) {
  std::vector<Readers> groups;
  DenseMap<std::tuple<Value, ArrayRef<int64_t>, Block *>, size_t> indices;
  for (const Layer &layer : layers) {
    std::optional<WeightMatrix> matrix =
        layer.kind == "linear" ? WeightMatrix::read(layer) : std::nullopt;
    if (!matrix)
      continue;
    const LayerOperand &input = layer.operands.front();
    auto [known, isNew] = indices.try_emplace(
        {input.get(), input.layout.back(), input.edge->getOwner()->getBlock()},
        groups.size());
    if (isNew)
      groups.emplace_back().channels.resize(matrix->columns);
    groups[known->second].layers.push_back(&layer);
  }
  return groups;
}

static LogicalResult observeInputs(ModuleOp module,
                                   std::vector<Readers> &groups,
                                   const SmoothSettings &settings) {
  IRMapping mapping;
  OwningOpRef<ModuleOp> copy(cast<ModuleOp>(module->clone(mapping)));
  for (auto [site, readers] : llvm::enumerate(groups)) {
    const LayerOperand &input = readers.getInput();
    OpBuilder builder(mapping.lookup(input.edge->getOwner()));
    qkernel::ObserveOp::create(
        builder, input.get().getLoc(),
        toCanonical(builder, mapping.lookup(input.get()), input.layout),
        uint32_t(site));
  }
  std::string entry = settings.entry.str();
  return runObserved(module, std::move(copy),
                     {observeChannels, &groups, settings.calibration,
                      settings.threads, module.getLoc()},
                     entry);
}

/// The distance between two codes, for values in [low, high].
static double getStep(SpecAttr spec, double low, double high) {
  double width = spec.getSymmetric() ? 2 * std::max(-low, high) : high - low;
  return width / double(spec.getMax() - spec.getMin());
}

/// The mean over the rows of step^2 / energy.
static double predictInputNoise(const Readers &readers, SpecAttr spec,
                                ArrayRef<double> scales) {
  double noise = 0, low = 0, high = 0;
  if (!spec.getDynamic()) {
    for (auto [channel, scale] : llvm::zip_equal(readers.channels, scales)) {
      low = std::min(low, channel.low / scale);
      high = std::max(high, channel.high / scale);
    }
    return std::pow(getStep(spec, low, high), 2) * readers.inverseEnergies /
           double(readers.rows);
  }
  for (const std::vector<float> &row : readers.kept) {
    high = 0;
    for (auto [x, scale] : llvm::zip_equal(row, scales))
      high = std::max(high, std::abs(x) / scale);
    noise += std::pow(getStep(spec, 0, high), 2);
  }
  return noise / double(readers.kept.size());
}

/// 12 times the mean squared error of a row of results, per energy of its
/// input, if each rounding adds independent noise that is uniform over its
/// step.
static double predictError(const Readers &readers,
                           ArrayRef<WeightMatrix> weights,
                           const LayerConfig &config, ArrayRef<double> scales) {
  auto depth = int64_t(scales.size());
  int64_t groupSize =
      config.weight.getGroupSize() ? config.weight.getGroupSize() : depth;
  std::vector<double> energies(llvm::divideCeil(depth, groupSize));
  for (auto [k, channel, scale] : llvm::enumerate(readers.channels, scales))
    energies[k / groupSize] +=
        channel.squares / double(readers.rows) / (scale * scale);

  double error = 0, weightSquares = 0;
  for (const WeightMatrix &matrix : weights) {
    const float *next = matrix.values.data();
    for (int64_t row = 0; row < matrix.rows; ++row) {
      for (int64_t first = 0; first < depth; first += groupSize) {
        double low = 0, high = 0;
        for (double scale : scales.drop_front(first).take_front(groupSize)) {
          double w = *next++ * scale;
          low = std::min(low, w);
          high = std::max(high, w);
          weightSquares += w * w;
        }
        error += std::pow(getStep(config.weight, low, high), 2) *
                 energies[first / groupSize];
      }
    }
  }
  if (config.activation)
    error +=
        predictInputNoise(readers, config.activation, scales) * weightSquares;
  return error;
}

/// Scales around 1, within a ratio of 2^16. A channel that the samples left at
/// 0, or that has no weights, gets 1.
static std::vector<double> proposeScales(const Readers &readers,
                                         ArrayRef<double> largestWeights,
                                         const Family &family, double alpha) {
  std::vector<double> logs;
  double sum = 0, count = 0;
  for (auto [channel, weight] :
       llvm::zip_equal(readers.channels, largestWeights)) {
    logs.push_back(channel.squares == 0 || weight == 0
                       ? NAN
                       : std::log2(family.getScale(channel, weight, alpha)));
    if (!std::isnan(logs.back())) {
      sum += logs.back();
      ++count;
    }
  }
  for (double &value : logs)
    value = std::isnan(value)
                ? 1
                : std::exp2(std::clamp(value - sum / count, -8.0, 8.0));
  return logs;
}

static void divideInput(const Readers &readers, ArrayRef<double> scales) {
  const LayerOperand &input = readers.getInput();
  OpBuilder builder(input.edge->getOwner());
  for (const Layer *layer : readers.layers)
    if (Operation *user = layer->operands.front().edge->getOwner();
        user->isBeforeInBlock(&*builder.getInsertionPoint()))
      builder.setInsertionPoint(user);
  std::vector<float> reciprocals;
  for (double scale : scales)
    reciprocals.push_back(float(1 / scale));
  Value x = input.get();
  // A named location would name the op like its layer.
  Location loc = builder.getUnknownLoc();
  ArrayRef<int64_t> axes = input.layout.back();
  Value factors =
      createConstant(builder, loc, pick(getShape(x), axes), reciprocals,
                     readers.layers.front()->name + ".input_scale");
  Value divided =
      linalg::MulOp::create(
          builder, loc,
          ValueRange{x, createBroadcastLike(builder, factors, axes, x)},
          createEmptyLike(builder, x, builder.getF32Type()))
          .getResult(0);
  for (const Layer *layer : readers.layers)
    layer->operands.front().edge->set(divided);
}

static void smoothReaders(const Readers &readers, const LayerConfig &config,
                          const Family &family) {
  if (readers.rows == 0 ||
      ShapedType::isDynamicShape(pick(getShape(readers.getInput().get()),
                                      readers.getInput().layout.back())))
    return;
  std::vector<WeightMatrix> weights;
  std::vector<double> largest(readers.channels.size()), best;
  for (const Layer *layer : readers.layers) {
    weights.push_back(WeightMatrix::read(*layer).value());
    weights.back().forEach([&](float value, int64_t, int64_t k) {
      largest[k] = std::max<double>(largest[k], std::abs(value));
    });
  }
  double least =
      family.worthwhile * predictError(readers, weights, config,
                                       std::vector<double>(largest.size(), 1));
  for (int tenths = 1; tenths <= 10; ++tenths) {
    std::vector<double> scales =
        proposeScales(readers, largest, family, tenths / 10.0);
    if (double error = predictError(readers, weights, config, scales);
        error < least) {
      least = error;
      best = std::move(scales);
    }
  }
  if (best.empty())
    return;
  for (auto [layer, matrix] : llvm::zip_equal(readers.layers, weights)) {
    matrix.forEach([&](float &value, int64_t, int64_t k) {
      value = float(value * best[k]);
    });
    matrix.write(*layer);
  }
  divideInput(readers, best);
}

static LogicalResult smooth(ModuleOp module, const SmoothSettings &settings,
                            const Family &family) {
  const Scheme *scheme = getRegistry<SchemeRegistry>(module.getContext())
                             .lookup(settings.scheme, "linear");
  LayerConfig config =
      scheme ? scheme->getConfig(module.getContext(), settings.options)
             : LayerConfig();
  if (!config.weight)
    return emitError(module.getLoc())
           << "scaling needs a scheme that quantizes linear layers, but got '"
           << settings.scheme << "'";
  if (settings.calibration.empty())
    return emitError(module.getLoc()) << "scaling needs samples, whatever the "
                                         "scheme: pass calibration=PATH";
  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  if (failed(layers) || failed(verifyHasValues(module, "scaling")))
    return failure();
  std::vector<Readers> groups = groupByInput(*layers);
  if (groups.empty()) {
    emitWarning(module.getLoc()) << "found no linear layer with a float weight "
                                    "of its own, so nothing is scaled";
    return success();
  }
  if (failed(observeInputs(module, groups, settings)))
    return failure();
  for (const Readers &readers : groups)
    smoothReaders(readers, config, family);
  // A division that follows a product joins its weights.
  simplify(module);
  foldAffineChains(module);
  simplify(module);
  return success();
}

namespace {
template <typename Base>
struct ScalingPass : Base {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    createQuantCalibrate()->getDependentDialects(registry);
  }

  void scale(const Family &family) {
    SchemeOptions options;
    options.groupSize = this->groupSize;
    if (this->groupSize < -1) {
      emitError(this->getOperation().getLoc())
          << "expected a group size of at least -1";
      return this->signalPassFailure();
    }
    if (failed(smooth(this->getOperation(),
                      {this->scheme, this->calibration, this->entry, options,
                       this->threads},
                      family)))
      this->signalPassFailure();
  }
};

struct SmoothPass : ScalingPass<impl::QuantSmoothBase<SmoothPass>> {
  using ScalingPass::ScalingPass;

  void runOnOperation() override {
    auto getScale = [](const Channel &channel, double weight, double alpha) {
      return std::pow(std::max(-channel.low, channel.high), alpha) /
             std::pow(weight, 1 - alpha);
    };
    scale({getScale, /*worthwhile=*/0.8});
  }
};

struct AwqPass : ScalingPass<impl::QuantAwqBase<AwqPass>> {
  using ScalingPass::ScalingPass;

  void runOnOperation() override {
    auto getScale = [](const Channel &channel, double, double alpha) {
      return std::pow(channel.squares, alpha / 2);
    };
    scale({getScale, /*worthwhile=*/0.95});
  }
};
} // namespace

} // namespace mlir::qgraph
