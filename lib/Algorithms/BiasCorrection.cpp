//===- BiasCorrection.cpp - Taking the mean error out of a bias -----------===//
//
// bias += W . mean(x) - round(W) . mean(round(x)), on the float model's x.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/Channels.h"
#include "Algorithms/Patches.h"
#include "Dialect/Common.h"
#include "Formats/PackedRows.h"
#include "Layers/Kinds.h"
#include "Layers/Matching.h"
#include "Transforms/Packing.h"
#include "Transforms/Scales.h"
#include "Transforms/Transforms.h"

namespace mlir::qgraph {

namespace {
/// The sums, for each column of a layer's weight, of the inputs that it meets.
struct InputSums {
  void add(const Seen &input);

  const Layer *layer;
  /// Of the input, if its scale is static.
  std::optional<Grid> grid;
  /// By tap, then by channel.
  std::vector<double> exact = {}, rounded = {};
  double weights = 0;
};
} // namespace

/// The share of the positions along an axis at which a tap misses the padding.
static double getInsideShare(const Window &window, size_t axis, int64_t size,
                             int64_t tap) {
  SmallVector<int64_t> starts = findWindowStarts(window, axis, size);
  auto isInside = [&](int64_t start) {
    int64_t position = start + tap * window.dilations[axis];
    return position >= 0 && position < size;
  };
  return starts.empty()
             ? 0
             : double(llvm::count_if(starts, isInside)) / double(starts.size());
}

void InputSums::add(const Seen &input) {
  size_t width = input.shape.back();
  std::vector<float> sums(width), roundedSums(width);
  for (auto [row, weight] : llvm::enumerate(weighRows(*layer, input))) {
    if (weight == 0)
      continue;
    weights += weight;
    const float *x = &input.values[row * width];
    for (size_t k = 0; k < width; ++k)
      sums[k] += weight * x[k];
    if (std::optional<Grid> own = grid)
      for (size_t k = 0; k < width; ++k)
        roundedSums[k] += weight * own->decode(own->encode(x[k]));
  }
  const Window &window = layer->window;
  int64_t taps = window.kernel[0] * window.kernel[1];
  exact.resize(taps * width);
  rounded.resize(exact.size());
  for (int64_t tap = 0; tap < taps; ++tap) {
    double share = !isConvolution(*layer)
                       ? 1
                       : getInsideShare(window, 0, input.shape[1],
                                        tap / window.kernel[1]) *
                             getInsideShare(window, 1, input.shape[2],
                                            tap % window.kernel[1]);
    for (size_t k = 0; k < width; ++k) {
      exact[tap * width + k] += share * sums[k];
      rounded[tap * width + k] += share * (grid ? roundedSums : sums)[k];
    }
  }
}

/// Rounds as stage 3 will.
static LogicalResult roundLikeConversion(WeightMatrix &matrix, AnnotateOp site,
                                         const SharingGroup &group) {
  if (hasGroups(group.spec)) {
    FailureOr<GroupedWeight> weight = GroupedWeight::read(site);
    if (failed(weight))
      return failure();
    FailureOr<PackedMatrix> packed = roundToNearest(*weight);
    for (int64_t row = 0; succeeded(packed) && row < matrix.rows; ++row)
      llvm::copy(dequantizeRow(*packed, row),
                 &matrix.values[row * matrix.columns]);
    return packed;
  }
  FailureOr<Parameters> parameters = chooseParameters(group);
  for (int64_t row = 0; succeeded(parameters) && row < matrix.rows; ++row)
    matrix.forEachIn(
        row, [grid = parameters->getGrid(site.getAxes().empty() ? 0 : row)](
                 float &value, int64_t, int64_t) {
          value = grid.decode(grid.encode(value));
        });
  return parameters;
}

static void addProducts(WeightMatrix &matrix, ArrayRef<double> inputs,
                        double factor, MutableArrayRef<double> sums) {
  for (int64_t row = 0; row < matrix.rows; ++row) {
    const float *weight = &matrix.values[row * matrix.columns];
    const double *input =
        &inputs[row / (matrix.rows / matrix.groups) * matrix.groupChannels];
    double sum = 0;
    for (int64_t tap = 0; tap < matrix.columns / matrix.groupChannels; ++tap)
      for (int64_t k = 0; k < matrix.groupChannels; ++k)
        sum += *weight++ * input[tap * matrix.countInputChannels() + k];
    sums[row] += factor * sum;
  }
}

/// Sums of bytes take an int32 bias.
static void annotateNewBias(const Layer &layer, AnnotateOp weight) {
  auto input = layer.operands.front().get().getDefiningOp<AnnotateOp>();
  OpOperand &init = *cast<linalg::LinalgOp>(layer.anchor).getDpsInitOperand(0);
  OpBuilder builder(layer.anchor);
  init.set(AnnotateOp::create(
      builder, layer.anchor->getLoc(), init.get(),
      builder.getStringAttr(layer.name + ".correction"),
      DerivedSpecAttr::get(builder.getContext(), input.getSiteAttr(),
                           weight.getSiteAttr()),
      weight.getAxes().empty() ? nullptr
                               : builder.getDenseI64ArrayAttr(getChannelAxes(
                                     matchProduct(layer.anchor).value())),
      /*range=*/nullptr, builder.getStringAttr(layer.name)));
}

static LogicalResult correctBias(const InputSums &sums, AnnotateOp site,
                                 const SharingGroup &group) {
  const Layer &layer = *sums.layer;
  std::optional<WeightMatrix> matrix = WeightMatrix::read(layer);
  if (!matrix)
    return success();
  std::vector<double> errors(matrix->rows);
  addProducts(*matrix, sums.exact, 1 / sums.weights, errors);
  if (failed(roundLikeConversion(*matrix, site, group)))
    return failure();
  addProducts(*matrix, sums.rounded, -1 / sums.weights, errors);
  std::vector<float> bias = readBias(layer).value();
  bool isNew = bias.empty();
  bias.resize(matrix->rows);
  for (auto [value, error] : llvm::zip_equal(bias, errors))
    if (auto corrected = float(value + error); std::isfinite(corrected))
      value = corrected;
  writeBias(layer, bias);
  if (isNew && sums.grid && sums.grid->max - sums.grid->min <= UINT8_MAX &&
      !hasGroups(group.spec))
    annotateNewBias(layer, site);
  return success();
}

LogicalResult correctBiases(ModuleOp module, const Sampling &sampling) {
  constexpr size_t kEnoughSamples = 16;
  // The mean of fewer rows is mostly noise.
  constexpr double kFewestRows = 8;
  FailureOr<std::vector<Layer>> layers =
      findLayersWithValues(module, "bias correction");
  if (failed(layers))
    return failure();
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites) ||
      failed(requireSamples(module, sampling, "bias correction")))
    return failure();
  FailureOr<func::FuncOp> function =
      findSampledFunction(module, sampling.entry);
  if (failed(function))
    return failure();
  auto groupOf = sites->mapMembers();
  std::vector<InputSums> all;
  for (const Layer &layer : *layers) {
    if (!(*function)->isAncestor(layer.anchor) || !findWeightSite(layer) ||
        !readBias(layer) ||
        !(layer.find(OperandRole::Bias) || matchProduct(layer.anchor)))
      continue;
    InputSums &sums = all.emplace_back(InputSums{&layer, std::nullopt});
    auto input = layer.operands.front().get().getDefiningOp<AnnotateOp>();
    if (const SharingGroup *group = groupOf.lookup(input);
        group && input.getAxes().empty()) {
      FailureOr<Parameters> parameters = chooseParameters(*group);
      if (failed(parameters))
        return failure();
      if (!parameters->dynamic)
        sums.grid = parameters->getGrid(0);
    }
  }
  if (all.empty())
    return success();
  std::vector<Watch> watches;
  for (InputSums &sums : all) {
    const LayerOperand &input = sums.layer->operands.front();
    watches.push_back({input.edge, input.layout,
                       [&sums](const Seen &seen) { sums.add(seen); }});
  }
  if (failed(watchRuns(module, watches, sampling.limitTo(kEnoughSamples))))
    return failure();
  SmallVector<const Layer *> unseen;
  for (const InputSums &sums : all) {
    AnnotateOp site = findWeightSite(*sums.layer);
    if (sums.weights < kFewestRows)
      unseen.push_back(sums.layer);
    else if (failed(correctBias(sums, site, *groupOf.at(site))))
      return failure();
  }
  warnOfLayers(unseen,
               "met too few samples, so bias correction leaves them alone");
  return success();
}

} // namespace mlir::qgraph
