//===- Gptq.cpp - GPTQ, layer by layer ------------------------------------===//

#include "Algorithms/Algorithms.h"
#include "Algorithms/Feedback.h"
#include "Convert/Packing.h"
#include "Convert/Scales.h"
#include "Simplify/Simplify.h"
#include "Support/Progress.h"
#include "qgraph/Kind.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

namespace {
class Gptq {
public:
  Gptq(AlgorithmContext &context, size_t samples, bool permute)
      : context(context), samples(samples), multiplier(context.getThreads()),
        permute(permute) {
    for (const Layer &layer : context.getLayers())
      if (const LayerOperand *weight = layer.find(OperandRole::Weight))
        if (auto site = weight->get().getDefiningOp<AnnotateOp>())
          sitesOf[getViewRoot(site.getInput())].push_back(site);
  }

  /// Rounds the weights of layers that share an input, and so a Hessian.
  LogicalResult round(ArrayRef<const Layer *> readers);
  void warn() const;

private:
  LogicalResult roundPacked(const WeightMatrix &matrix, AnnotateOp site,
                            const Feedback &feedback);
  LogicalResult roundDense(const Layer &layer, WeightMatrix &matrix,
                           AnnotateOp site, ArrayRef<Feedback> feedbacks);

  /// The annotations of each constant.
  DenseMap<Value, SmallVector<AnnotateOp, 1>> sitesOf;
  AlgorithmContext &context;
  size_t samples;
  Multiplier multiplier;
  bool permute;
  WeightPacker packer;
  SmallVector<const Layer *> undersampled, singular, dead;
};
} // namespace

LogicalResult Gptq::roundPacked(const WeightMatrix &matrix, AnnotateOp site,
                                const Feedback &feedback) {
  FailureOr<GroupedWeight> weight = GroupedWeight::read(site);
  if (failed(weight))
    return failure();
  int64_t groupSize = weight->getSpec().getGroupSize();
  std::vector<int32_t> order;
  if (permute && groupSize != 0 && groupSize < matrix.columns)
    order = feedback.getOrder();
  std::vector<float> importance = feedback.getImportance();
  auto positions = llvm::to_vector(llvm::seq(matrix.columns));
  for (auto [position, column] : llvm::enumerate(order)) {
    positions[column] = int64_t(position);
    importance[position] = feedback.getImportance()[column];
  }
  FailureOr<Packing> packing = Packing::plan(*weight, importance, order);
  if (failed(packing))
    return failure();
  feedback.run(matrix.values, multiplier,
               [&](int64_t column, MutableArrayRef<float> values) {
                 for (auto [row, value] : llvm::enumerate(values)) {
                   Grid grid =
                       packing->getGrid(int64_t(row), positions[column]);
                   float code = grid.encode(value);
                   packing->setCode(int64_t(row), positions[column], code);
                   value = grid.decode(code);
                 }
               });
  PackedMatrix packed = std::move(*packing).finish();

  // A weight that is tied to this one stays tied.
  for (AnnotateOp other : sitesOf[getViewRoot(site.getInput())]) {
    if (other->use_empty() || other.getSpec() != site.getSpec())
      continue;
    if (auto tied = GroupedWeight::read(other);
        succeeded(tied) && tied->isSameMatrix(*weight))
      other.replaceAllUsesWith(packer.place(*tied, packed));
  }
  return success();
}

LogicalResult Gptq::roundDense(const Layer &layer, WeightMatrix &matrix,
                               AnnotateOp site, ArrayRef<Feedback> feedbacks) {
  auto spec = cast<SpecAttr>(site.getSpec());
  FailureOr<Parameters> parameters = chooseParameters({spec, {site}, {}});
  if (failed(parameters))
    return failure();
  // The largest weight under each scale takes the grid's end, so that stage 3
  // finds the same scale again.
  auto getScaleIndex = [&](int64_t row) {
    return site.getAxes().empty() ? 0 : row;
  };
  std::vector<int64_t> largest(parameters->scales.size(), -1);
  for (auto [index, value] : llvm::enumerate(matrix.values))
    if (int64_t &known =
            largest[getScaleIndex(int64_t(index) / matrix.columns)];
        known < 0 || std::abs(value) > std::abs(matrix.values[known]))
      known = int64_t(index);

  int64_t rows = matrix.rows / matrix.groups;
  for (auto [group, feedback] : llvm::enumerate(feedbacks)) {
    int64_t first = int64_t(group) * rows;
    feedback.run(
        ArrayRef(matrix.values)
            .slice(first * matrix.columns, rows * matrix.columns),
        multiplier, [&](int64_t column, MutableArrayRef<float> values) {
          for (int64_t row = first; row < first + rows; ++row) {
            Grid grid = parameters->getGrid(getScaleIndex(row));
            int64_t index = row * matrix.columns + column;
            float &value = values[row - first], &weight = matrix.values[index];
            weight = value = grid.decode(grid.encode(
                index == largest[getScaleIndex(row)] ? weight : value));
          }
        });
  }
  matrix.write(layer);
  site.setSpecAttr(spec.withObserver("minmax"));
  return success();
}

LogicalResult Gptq::round(ArrayRef<const Layer *> readers) {
  const Layer &first = *readers.front();
  Hessians hessians(readers, samples, multiplier);
  if (failed(context.stepTo(
          first.operands.front(),
          [&](const WatchedTensor &input) { hessians.add(input); })))
    return failure();
  LDBG("qgraph-algorithms")
      << first.name << ": a Hessian of " << hessians.countPatches()
      << " rows, in blocks of " << hessians.getBlockSize();
  std::vector<Feedback> feedbacks;
  for (const Layer *layer : readers) {
    AnnotateOp site = findWeightSite(*layer);
    std::optional<WeightMatrix> matrix =
        site ? WeightMatrix::read(*layer) : std::nullopt;
    if (!matrix)
      continue;
    for (auto group = int64_t(feedbacks.size()); group < matrix->groups;
         ++group)
      feedbacks.emplace_back(hessians.take(group), hessians.countPatches());
    if (llvm::all_of(feedbacks, std::mem_fn(&Feedback::isSingular)))
      singular.push_back(layer);
    else if (hessians.countPatches() < hessians.getBlockSize())
      undersampled.push_back(layer);
    else if (llvm::any_of(feedbacks, std::mem_fn(&Feedback::hasDeadColumns)))
      dead.push_back(layer);
    if (failed(hasGroups(site.getSpec())
                   ? roundPacked(*matrix, site, feedbacks.front())
                   : roundDense(*layer, *matrix, site, feedbacks)))
      return failure();
  }
  return multiplier.check(first.anchor->getLoc());
}

void Gptq::warn() const {
  context.warnOfLayers(singular,
                       "met inputs that are all 0 or not finite, so GPTQ "
                       "rounds them to nearest");
  context.warnOfLayers(undersampled,
                       "met fewer rows of samples than they have inputs, "
                       "so GPTQ damps them more");
  context.warnOfLayers(
      dead, "have inputs that every sample leaves at 0, whose weights "
            "GPTQ rounds to nearest");
}

static bool suitsGptq(const Layer &layer) {
  AnnotateOp site = findWeightSite(layer);
  if (!site)
    return false;
  auto spec = cast<SpecAttr>(site.getSpec());
  return hasGroups(spec)
             ? layer.groups == 1
             : spec.getSymmetric() && NumberFormat::get(spec).isBalanced() &&
                   ownsWeight(layer);
}

static LogicalResult roundByGptq(AlgorithmContext &context, bool permute) {
  FailureOr<func::FuncOp> function = context.getSampledFunction();
  if (failed(function))
    return failure();
  // Linear layers on one input share a Hessian.
  std::vector<SmallVector<const Layer *>> steps;
  DenseMap<InputKey, size_t> stepOf;
  SmallVector<const Layer *> unsuited;
  for (const Layer &layer : context.getLayers()) {
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    if (!isProduct(layer) || !weight ||
        !weight->get().getDefiningOp<AnnotateOp>() ||
        !(*function)->isAncestor(layer.anchor))
      continue;
    if (layer.anchor->getParentOp() != *function || !suitsGptq(layer)) {
      unsuited.push_back(&layer);
      continue;
    }
    size_t step = isConvolution(layer)
                      ? steps.size()
                      : stepOf.try_emplace(getInputKey(layer), steps.size())
                            .first->second;
    steps.resize(std::max(steps.size(), step + 1));
    steps[step].push_back(&layer);
  }
  context.warnOfLayers(unsuited,
                       "are experts, transposed, shared or inside a loop or "
                       "branch, so GPTQ leaves them to stage 3");
  if (steps.empty())
    return success();
  // A packed matrix is built where its annotation stands.
  moveConstantsToReaders(context.getModule());
  FailureOr<size_t> samples = context.startSteps();
  if (failed(samples))
    return failure();
  Gptq gptq(context, *samples, permute);
  Progress progress("rounding", steps.size());
  for (ArrayRef<const Layer *> readers : steps) {
    if (failed(gptq.round(readers)))
      return failure();
    progress.advance();
  }
  gptq.warn();
  simplify(context.getModule());
  return success();
}

Algorithm createGptq(bool permute) {
  auto run = [permute](AlgorithmContext &context) {
    return roundByGptq(context, permute);
  };
  Algorithm algorithm{permute ? "gptq:permute" : "gptq",
                      Algorithm::Stage::AfterAnnotate, run};
  algorithm.samples = 128;
  algorithm.invalidatesStatistics = true;
  algorithm.permutesInputs = permute;
  if (permute)
    algorithm.replaces = "gptq";
  else
    algorithm.isDefault = std::mem_fn(&ModelSummary::hasLowBitWeights);
  return algorithm;
}

} // namespace mlir::qgraph
