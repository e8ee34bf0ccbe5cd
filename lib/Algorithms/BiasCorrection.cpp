//===- BiasCorrection.cpp - Taking the mean error out of a bias -----------===//
//
// bias += W . mean(x) - round(W) . mean(round(x)), on the float model's x.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/Channels.h"
#include "Algorithms/Hessians.h"
#include "Convert/Packing.h"
#include "Convert/Scales.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "Layers/Flow.h"
#include "Layers/Products.h"
#include "qgraph/Kind.h"
#include "llvm/Support/DebugLog.h"

#include <numeric>

namespace mlir::qgraph {

namespace {
/// The sums, for each column of a layer's weight, of the inputs that it meets.
struct InputSums {
  void add(const Layer &layer, const WatchedTensor &input);

  /// Of the input, if its scale is static.
  std::optional<Grid> grid;
  /// By tap, then by channel.
  std::vector<double> exact = {}, rounded = {};
  /// Of all rows, and of those that are far smaller than the mean row.
  double weights = 0, quietWeights = 0;
};

struct Corrected {
  const Layer *layer;
  /// Of the input, if its scale is static.
  std::optional<Grid> grid;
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

/// Counts the rows that are shorter than a quarter of the mean row, which is
/// `sums` / `rows`.
static double countQuietRows(const WatchedTensor &input, ArrayRef<float> sums,
                             double rows) {
  auto measure = [](ArrayRef<float> row) {
    return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  };
  double quiet = measure(sums) / (16 * rows * rows), count = 0;
  for (size_t first = 0; first < input.values.size(); first += sums.size())
    count += measure(input.values.slice(first, sums.size())) < quiet;
  return count;
}

void InputSums::add(const Layer &layer, const WatchedTensor &input) {
  size_t width = input.shape.back();
  std::vector<float> sums(width), roundedSums(width);
  double earlier = weights;
  for (auto [row, weight] : llvm::enumerate(weighRows(layer, input))) {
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
  // With few channels, a row's length says little about whether it is quiet.
  constexpr size_t kFewestChannels = 32;
  if (!layer.find(OperandRole::Bias) && width >= kFewestChannels)
    quietWeights += countQuietRows(input, sums, weights - earlier);
  const Window &window = layer.window;
  int64_t taps = window.kernel[0] * window.kernel[1];
  exact.resize(taps * width);
  rounded.resize(exact.size());
  for (int64_t tap = 0; tap < taps; ++tap) {
    double share = !isConvolution(layer)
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

/// A product of 8-bit integers adds its bias to their int32 sum, so the bias
/// derives its scale from theirs.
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

static LogicalResult correctBias(const Corrected &target, const InputSums &sums,
                                 AnnotateOp site, const SharingGroup &group) {
  const Layer &layer = *target.layer;
  const std::optional<Grid> &grid = target.grid;
  std::optional<WeightMatrix> matrix = WeightMatrix::read(layer);
  if (!matrix)
    return success();
  std::vector<double> errors(matrix->rows);
  addProducts(*matrix, sums.exact, 1 / sums.weights, errors);
  if (failed(roundLikeConversion(*matrix, site, group)))
    return failure();
  // If the grid has changed since the sums were taken, the layer was widened,
  // and its input is nearly exact.
  addProducts(*matrix, grid == sums.grid ? sums.rounded : sums.exact,
              -1 / sums.weights, errors);
  std::vector<float> bias = readBias(layer).value();
  bool isNew = bias.empty();
  bias.resize(matrix->rows);
  for (auto [value, error] : llvm::zip_equal(bias, errors))
    if (auto corrected = float(value + error); std::isfinite(corrected))
      value = corrected;
  writeBias(layer, bias);
  if (isNew && grid && grid->format.countSteps() <= UINT8_MAX &&
      !hasGroups(group.spec))
    annotateNewBias(layer, site);
  return success();
}

static LogicalResult gatherSums(const AlgorithmContext &context,
                                ArrayRef<Corrected> targets,
                                llvm::StringMap<InputSums> &known) {
  std::vector<Watch> watches;
  for (const Corrected &target : targets) {
    const Layer &layer = *target.layer;
    InputSums &sums = known[layer.name] = {target.grid};
    const LayerOperand &input = layer.operands.front();
    watches.push_back(
        {input.edge, input.layout,
         [&](const WatchedTensor &seen) { sums.add(layer, seen); }});
  }
  return context.watch(watches);
}

static LogicalResult correctBiases(AlgorithmContext &context) {
  // The mean of fewer rows is mostly noise.
  constexpr double kFewestRows = 8;
  // In the result of a quiet row, such as silence, a new bias would be most of
  // the signal, which a later normalization would then magnify.
  constexpr double kMostQuietRows = 0.01;
  FailureOr<Sites> sites = resolveSites(context.getModule());
  if (failed(sites))
    return failure();
  FailureOr<func::FuncOp> function = context.getSampledFunction();
  if (failed(function))
    return failure();
  auto groupOf = sites->mapMembers();
  std::vector<Corrected> all;
  for (const Layer &layer : context.getLayers()) {
    if (!(*function)->isAncestor(layer.anchor) || !findWeightSite(layer) ||
        !readBias(layer) ||
        !(layer.find(OperandRole::Bias) || matchProduct(layer.anchor)))
      continue;
    // A correction could push a result that is near 0 below it.
    if (mustStayPositive(layer.result))
      continue;
    Corrected &target = all.emplace_back(Corrected{&layer, std::nullopt});
    auto input = layer.operands.front().get().getDefiningOp<AnnotateOp>();
    if (const SharingGroup *group = groupOf.lookup(input);
        group && input.getAxes().empty()) {
      FailureOr<Parameters> parameters = chooseParameters(*group);
      if (failed(parameters))
        return failure();
      if (!parameters->dynamic)
        target.grid = parameters->getGrid(0);
    }
  }
  // The sums are of the float model, so one run serves every mix of schemes.
  auto &known = context.getStatistics<llvm::StringMap<InputSums>>();
  if (known.empty() && !all.empty() && failed(gatherSums(context, all, known)))
    return failure();
  SmallVector<const Layer *> unseen;
  for (const Corrected &target : all) {
    const InputSums &sums = known[target.layer->name];
    AnnotateOp site = findWeightSite(*target.layer);
    LDBG("qgraph-algorithms")
        << target.layer->name << ": met " << sums.weights << " rows, of which "
        << sums.quietWeights << " are quiet";
    if (sums.weights < kFewestRows)
      unseen.push_back(target.layer);
    else if (sums.quietWeights <= kMostQuietRows * sums.weights &&
             failed(correctBias(target, sums, site, *groupOf.at(site))))
      return failure();
  }
  context.warnOfLayers(
      unseen, "met too few samples, so bias correction leaves them alone");
  return success();
}

Algorithm createBiasCorrection() {
  Algorithm algorithm{"bias-correction", Algorithm::Stage::AfterCalibrate,
                      correctBiases};
  algorithm.samples = 16;
  algorithm.isDefault = [](const ModelSummary &model) {
    return model.hasUnpackedWeights && !model.hasLowBitWeights;
  };
  return algorithm;
}

} // namespace mlir::qgraph
