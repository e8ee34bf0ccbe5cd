//===- BitBudget.cpp - Spending bits where they help most -----------------===//
//
// A probe gives the output error that a matrix causes at the scheme's width.
// Its groups share that by range^2 * input energy, and a group's part falls
// with the square of its number of steps.
//
//===----------------------------------------------------------------------===//

#include "Algorithms/Channels.h"
#include "Algorithms/WeightMatrix.h"
#include "Annotate/Sites.h"
#include "Calibrate/ObservedRun.h"
#include "Convert/GroupedWeight.h"
#include "Dialect/Common.h"
#include "Numerics/Grid.h"
#include "Quantize/Search/Promotions.h"
#include "Quantize/Search/Searches.h"
#include "Quantize/Search/Trials.h"
#include "qgraph/Kind.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace mlir::qgraph {

constexpr int kWidths[] = {2, 3, 4, 5, 6, 8};

namespace {
/// A weight, and the layers that are tied to it.
struct BudgetedMatrix {
  GroupedWeight weight;
  SmallVector<size_t> tunables = {};
  /// Of a linear layer's input.
  ChannelStatistics channels = {};
  double error = 0;
  /// Where its groups lie among those of all matrices.
  size_t firstGroup = 0, endGroup = 0;
};
} // namespace

static FailureOr<std::vector<BudgetedMatrix>>
findMatrices(ArrayRef<TunableLayer> tunables, ArrayRef<Layer> annotated) {
  llvm::StringMap<const Layer *> annotatedByName;
  for (const Layer &layer : annotated)
    annotatedByName[layer.name] = &layer;
  std::vector<BudgetedMatrix> matrices;
  for (auto [index, each] : llvm::enumerate(tunables)) {
    const LayerOperand *operand =
        annotatedByName.at(each.layer->name)->find(OperandRole::Weight);
    auto site = operand ? operand->get().getDefiningOp<AnnotateOp>() : nullptr;
    if (!each.isFree() || !site || !hasGroups(site.getSpec()))
      continue;
    FailureOr<GroupedWeight> weight = GroupedWeight::read(site);
    if (failed(weight))
      return failure();
    auto tied = llvm::find_if(matrices, [&](const BudgetedMatrix &known) {
      return known.weight.isSameMatrix(*weight);
    });
    if (tied == matrices.end())
      matrices.push_back({*weight, {index}});
    else
      tied->tunables.push_back(index);
  }
  return matrices;
}

static LogicalResult measureMatrices(Trials &trials,
                                     MutableArrayRef<BudgetedMatrix> matrices) {
  constexpr size_t kEnoughSamples = 16;
  ArrayRef<TunableLayer> tunables = trials.getTunableLayers();
  func::FuncOp function = trials.getFunction();
  std::vector<Watch> watches;
  for (BudgetedMatrix &matrix : matrices)
    for (size_t index : matrix.tunables)
      if (const Layer &layer = *tunables[index].layer; isMatrixLayer(layer))
        watches.push_back(matrix.channels.watch(layer));
  if (failed(watchRuns(
          function->getParentOfType<ModuleOp>(), watches,
          trials.getPipeline().getSampling().limitTo(kEnoughSamples))))
    return failure();
  auto sensitivities =
      trials.probe(tunables, /*evaluation=*/nullptr, /*negligible=*/0);
  if (failed(sensitivities))
    return failure();
  for (BudgetedMatrix &matrix : matrices) {
    for (size_t index : matrix.tunables) {
      double all = 0, stateless = 0;
      for (auto [result, loss] :
           llvm::enumerate((*sensitivities)[index].front().losses)) {
        all += loss;
        stateless += function.getResultAttr(result, kAliasesAttr) ? 0 : loss;
      }
      // A decoder's many caches would outweigh its logits.
      matrix.error += stateless != 0 ? stateless : all;
    }
  }
  return success();
}

/// Appends, for each group, its stored bits and its error at each width.
static void addGroups(BudgetedMatrix &matrix, bool permutes,
                      std::vector<SmallVector<Choice>> &groups) {
  const GroupedWeight &weight = matrix.weight;
  SpecAttr spec = weight.getSpec();
  int64_t rows = weight.countRows(), columns = weight.countColumns();
  int64_t groupSize = spec.getGroupSize() ? spec.getGroupSize() : columns;
  std::vector<double> energies = matrix.channels.squares;
  permutes &= matrix.channels.rows != 0;
  if (matrix.channels.rows == 0 || int64_t(energies.size()) != columns)
    energies.assign(columns, 1);
  auto order = llvm::to_vector(llvm::seq(columns));
  if (permutes)
    llvm::sort(order, [&](int64_t a, int64_t b) {
      return std::pair(energies[b], a) < std::pair(energies[a], b);
    });

  std::vector<double> shares(llvm::divideCeil(columns, groupSize));
  auto getColumns = [&](size_t group) {
    return ArrayRef(order).drop_front(group * groupSize).take_front(groupSize);
  };
  for (int64_t row = 0; row < rows; ++row) {
    for (auto [group, share] : llvm::enumerate(shares)) {
      Range span = {0, 0};
      double energy = 0;
      for (int64_t column : getColumns(group)) {
        span.include(weight.get(row, column));
        energy += energies[column];
      }
      share += std::pow(double(span.high) - span.low, 2) * energy;
    }
  }
  double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  int parameterBits = spec.getSymmetric() ? 16 : 24;
  matrix.firstGroup = groups.size();
  for (auto [group, share] : llvm::enumerate(shares)) {
    auto size = int64_t(getColumns(group).size());
    SmallVector<Choice> &widths = groups.emplace_back();
    double error = total == 0 ? 0 : matrix.error * share / total;
    int64_t permutationBits = permutes ? 32 * size : 0;
    for (int bits : kWidths) {
      auto codeBits = int64_t(llvm::alignTo(size * bits, 8));
      double stepRatio =
          double(NumberFormat::get(spec).countSteps()) / ((1 << bits) - 1);
      widths.push_back(
          {double(rows * (codeBits + parameterBits) + permutationBits),
           error * std::pow(stepRatio, 2)});
    }
  }
  matrix.endGroup = groups.size();
}

/// The budget decides for a language model's head too, so every free layer
/// starts from the default scheme.
static OwningOpRef<ModuleOp> annotateAlike(Trials &trials) {
  std::string scheme =
      getRegistry<SchemeRegistry>(trials.getLoc().getContext())
          .normalize(trials.getPipeline().getOwnQuantizer().getScheme());
  OwningOpRef<ModuleOp> annotated = trials.annotate();
  std::vector<WidenedLayer> others;
  for (const TunableLayer &each : trials.getTunableLayers())
    if (each.isFree() && each.scheme != scheme)
      others.push_back({each.layer, scheme});
  return !annotated || others.empty() ? std::move(annotated)
                                      : trials.annotate(others);
}

/// Gives each layer its widths, and returns the bits spent on a weight.
static FailureOr<double> planWidths(Trials &trials, double bitsPerWeight,
                                    std::vector<WidenedLayer> &planned) {
  OwningOpRef<ModuleOp> annotated = annotateAlike(trials);
  if (!annotated)
    return failure();
  ArrayRef<TunableLayer> tunables = trials.getTunableLayers();
  auto matrices = findMatrices(tunables, findLayers(*annotated));
  if (failed(matrices))
    return failure();
  if (matrices->empty())
    return emitError(trials.getLoc())
           << "bits-per-weight found no packed weight to spend bits on; it "
              "needs a scheme such as W4A16, and layers that no rule matches";
  if (failed(measureMatrices(trials, *matrices)))
    return failure();

  double weights = 0, spent = 0;
  bool permutes = trials.getPipeline().permutesInputs();
  std::vector<SmallVector<Choice>> groups;
  for (BudgetedMatrix &matrix : *matrices) {
    weights += double(matrix.weight.countRows() * matrix.weight.countColumns());
    addGroups(matrix, permutes, groups);
  }
  for (ArrayRef<Choice> widths : groups)
    spent += widths.front().cost;
  if (spent > bitsPerWeight * weights)
    return emitError(trials.getLoc())
           << llvm::formatv("bits-per-weight={0} cannot be met: the least is "
                            "{1:f3}, with 2 bits a code and the scales{2}; "
                            "larger groups have fewer scales",
                            bitsPerWeight, spent / weights,
                            permutes ? ", and 32 bits an input for gptq:permute"
                                     : "")
                  .str();
  std::vector<int32_t> levels(groups.size());
  promoteGreedily(groups, [&](Promotion step) {
    double more = groups[step.item][step.level].cost -
                  groups[step.item][levels[step.item]].cost;
    if (spent + more > bitsPerWeight * weights)
      return false;
    spent += more;
    levels[step.item] = step.level;
    return true;
  });

  for (const BudgetedMatrix &matrix : *matrices) {
    SmallVector<std::string> widths;
    for (size_t group : llvm::seq(matrix.firstGroup, matrix.endGroup))
      widths.push_back(std::to_string(kWidths[levels[group]]));
    SEARCH_LOG() << tunables[matrix.tunables.front()].layer->name
                 << " causes a loss of " << matrix.error << ", and gets "
                 << llvm::join(widths, ", ") << " bits";
    for (size_t index : matrix.tunables)
      planned.push_back({tunables[index].layer, "", /*errorShare=*/0,
                         llvm::join(widths, ", ")});
  }
  return spent / weights;
}

LogicalResult spendBits(ModuleOp module, Pipeline &pipeline,
                        double bitsPerWeight) {
  FailureOr<ValidationSet> validation = openCheck(module, pipeline);
  if (failed(validation))
    return failure();
  Trials trials(pipeline, std::move(*validation));
  if (failed(trials.rescale()))
    return failure();
  std::vector<WidenedLayer> planned;
  FailureOr<double> spent = planWidths(trials, bitsPerWeight, planned);
  std::unique_ptr<Trial> trial =
      succeeded(spent) ? trials.build(std::move(planned)) : nullptr;
  if (!trial)
    return failure();
  std::string note = llvm::formatv("spent {0:f3} bits a weight", *spent);
  if (llvm::any_of(trials.getLayers(), isConvolution))
    note += "; convolutions are not packed, and not counted";
  if (evaluateOrAccept(trials, *trial))
    acceptAndSummarize(trials, *trial, note);
  else
    emitRemark(module.getLoc(), note);
  return success();
}

} // namespace mlir::qgraph
