//===- ErrorBound.cpp - The cheapest mix that meets an SQNR ---------------===//
//
// Probes of one layer at a time rank the promotions. The switchboard then says
// how many of them it takes, and the real pipeline confirms it.
//
//===----------------------------------------------------------------------===//

#include "Annotate/Sites.h"
#include "Dialect/Common.h"

#include "Driver/Search/Promotions.h"
#include "Driver/Search/Searches.h"
#include "Driver/Search/Switchboard.h"
#include "Driver/Search/Work.h"
#include "Layers/Kinds.h"
#include "Layers/Views.h"
#include "Support/HeldWarnings.h"
#include "Support/Progress.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

namespace {
/// A scheme, what it costs, and the wider ones that are tried for it.
struct Rung {
  StringLiteral scheme;
  /// For a multiply-add, beside W8A8, and for a weight.
  double time, bits;
  std::array<StringLiteral, 3> wider;
};

constexpr Rung kRungs[] = {
    {"A8W4", 0.9, 4, {"W8A8", "A16W8", ""}},
    {"W8A8", 1, 8, {"W8A8_DYNAMIC", "A16W8", ""}},
    {"W8A8_DYNAMIC", 1.15, 8, {"W8A16", "", ""}},
    {"A16W8", 2, 8, {"", "", ""}},
    {"W4A8_DYNAMIC", 1.15, 4, {"W8A8_DYNAMIC", "W8A16", ""}},
    {"W2A16", 3.5, 2, {"W3A16", "W4A16", "W8A16"}},
    {"W3A16", 3.5, 3, {"W4A16", "W5A16", "W8A16"}},
    {"W4A16", 3.5, 4, {"W5A16", "W6A16", "W8A16"}},
    {"W5A16", 3.5, 5, {"W6A16", "W8A16", ""}},
    {"W6A16", 3.5, 6, {"W8A16", "", ""}},
    {"W8A16", 3.5, 8, {"", "", ""}},
    {kFloatScheme, 4, 32, {"", "", ""}}};
constexpr Rung kOtherRung = {"", 1, 8, {"", "", ""}};

using Levels = std::vector<int32_t>;

/// A model that the real pipeline made.
struct Attempt {
  OwningOpRef<ModuleOp> module;
  HeldWarnings::List warnings;
  Verdict verdict;
};

class BoundSearch {
public:
  BoundSearch(ModuleOp module, func::FuncOp function, Pipeline &pipeline,
              const Work &work, double decibels)
      : module(module), function(function), pipeline(pipeline), work(work),
        decibels(decibels), allowed(std::pow(10, -decibels / 10)),
        ownRules(pipeline.recipe.rules) {}
  LogicalResult run();

private:
  LogicalResult createJudge();
  LogicalResult attemptBase();
  LogicalResult attempt(const Levels &levels);
  LogicalResult judgeAttempt();
  void addLevels(const Quantizer &quantizer);
  LogicalResult rank(Switchboard &board);
  Levels getLevels(size_t steps) const;
  void followLeaders(Levels &levels) const {
    for (auto [level, leader] : llvm::zip_equal(levels, leaders))
      level = levels[leader];
  }
  FailureOr<Levels> propose(Switchboard &board, double limit, size_t &steps);
  LogicalResult widenUntilMet();
  void accept();

  ModuleOp module;
  func::FuncOp function;
  Pipeline &pipeline;
  const Work &work;
  double decibels, allowed;
  std::vector<RecipeSection> ownRules;

  std::optional<Judge> judge;
  Attempt last;
  /// The least error of any attempt.
  double least = INFINITY;
  /// The float model after rescaling, which the switches refer to.
  OwningOpRef<ModuleOp> rescaled;
  std::vector<Layer> layers;
  std::vector<Switch> switches;
  /// For each switch and level.
  std::vector<SmallVector<StringRef>> schemes;
  std::vector<SmallVector<Choice>> choices;
  /// The first switch with the same packed weight, whose level each one takes.
  std::vector<size_t> leaders;
  std::vector<Promotion> promotions;
};
} // namespace

static const Rung &findRung(StringRef scheme) {
  const Rung *rung =
      llvm::find_if(kRungs, [&](const Rung &r) { return r.scheme == scheme; });
  return rung == std::end(kRungs) ? kOtherRung : *rung;
}

static std::string formatSqnr(double noise) {
  return llvm::formatv("{0:f1} dB", -10 * std::log10(noise));
}

static FailureOr<std::unique_ptr<Executable>>
compileCopy(ModuleOp module, StringRef entry, int threads) {
  HeldWarnings givenWhenRun(module.getContext());
  ExecutableOptions options;
  options.entry = entry;
  options.threads = threads;
  return Executable::compile(module.clone(), options);
}

LogicalResult BoundSearch::createJudge() {
  constexpr size_t kEnoughSamples = 64;
  Sampling sampling = pipeline.getSampling();
  sampling.takesHeldOut = sampling.holdOut != 0;
  auto floats = compileCopy(module, function.getName(), sampling.threads);
  if (failed(floats))
    return failure();
  FailureOr<Judge> created = Judge::create(
      function, sampling, kEnoughSamples,
      [&](ArrayRef<HostTensor> inputs) { return (*floats)->run(inputs); });
  if (succeeded(created))
    judge = std::move(*created);
  return created;
}

LogicalResult BoundSearch::judgeAttempt() {
  auto model =
      compileCopy(*last.module, function.getName(), pipeline.options.threads);
  if (failed(model))
    return failure();
  FailureOr<Verdict> verdict = judge.value().judge(
      [&](ArrayRef<HostTensor> inputs) { return (*model)->run(inputs); });
  last.verdict = verdict.value_or(Verdict());
  least = std::min(least, last.verdict.worst);
  return verdict;
}

/// Runs the pipeline step by step, and makes the switches on the way.
LogicalResult BoundSearch::attemptBase() {
  HeldWarnings held(module.getContext());
  rescaled = module.clone();
  if (failed(pipeline.rescale(*rescaled)))
    return failure();
  pipeline.scratch.protect(*rescaled);
  last.module = rescaled->clone();
  Roundings roundings;
  if (failed(pipeline.annotate(*last.module)))
    return failure();
  collectRoundings(*last.module, roundings);
  if (failed(pipeline.calibrate(*last.module, runOnCopy)))
    return failure();
  collectRoundings(*last.module, roundings);
  layers = findLayers(*rescaled);
  switches =
      createSwitches(rescaled->lookupSymbol<func::FuncOp>(function.getName()),
                     layers, roundings, *last.module);
  if (failed(pipeline.convert(*last.module, runOnCopy)))
    return failure();
  last.warnings = held.take();
  return judgeAttempt();
}

LogicalResult BoundSearch::attempt(const Levels &levels) {
  std::vector<RecipeSection> &rules = pipeline.recipe.rules;
  rules = ownRules;
  for (auto [each, names, level] : llvm::zip_equal(switches, schemes, levels)) {
    if (level == 0)
      continue;
    RecipeSection &rule =
        rules.emplace_back(RecipeSection{{}, each.layer->anchor->getLoc()});
    rule.add("name", getGlobOf(each.layer->name));
    rule.add("scheme", names[level]);
  }
  HeldWarnings held(module.getContext());
  last.module = module.clone();
  if (failed(pipeline.run(*last.module, runOnCopy)))
    return failure();
  last.warnings = held.take();
  return judgeAttempt();
}

void BoundSearch::addLevels(const Quantizer &quantizer) {
  MLIRContext *context = module.getContext();
  const auto &registry = getRegistry<SchemeRegistry>(context);
  const Rung &base = findRung(SchemeRegistry::normalize(quantizer.getScheme()));
  const Scheme *linear = registry.lookup(quantizer.getScheme(), "linear");
  // Packed weights are for runs that take as long as reading them.
  bool costsBits =
      linear &&
      hasGroups(linear->getConfig(context, quantizer.getOptions()).weight);
  bool widens = runsEveryScheme(pipeline.options.target);

  DenseMap<Value, size_t> firstReaders;
  for (Switch &each : switches) {
    const Layer &layer = *each.layer;
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    size_t index = leaders.size();
    leaders.push_back(
        weight && costsBits && each.isFree
            ? firstReaders.try_emplace(getViewRoot(weight->get()), index)
                  .first->second
            : index);
    SmallVector<StringRef> &names = schemes.emplace_back(1, base.scheme);
    if (widens && each.isFree && weight && (costsBits || isProduct(layer))) {
      for (StringRef name : base.wider) {
        if (const Scheme *scheme = registry.lookup(name, layer.kind)) {
          each.levels.push_back(
              widen(each, scheme->getConfig(context, quantizer.getOptions())));
          names.push_back(name);
        }
      }
    }
    names.push_back(kFloatScheme);
    if (names != schemes[leaders.back()])
      leaders.back() = index;
    SmallVector<Choice> &own = choices.emplace_back();
    double weights = work.countWeights(layer);
    for (StringRef name : names)
      own.push_back({costsBits
                         ? findRung(name).bits * weights
                         : findRung(name).time *
                               std::max(work.countOperations(layer), weights),
                     -1});
  }
}

LogicalResult BoundSearch::rank(Switchboard &board) {
  // Below this share of the error allowed, a layer is not worth more probes.
  double negligible = allowed / double(2 * switches.size());
  FailureOr<Judge> prober = board.createJudge(
      pipeline.getSampling(), work.countProbeSamples(layers, switches.size()));
  if (failed(prober))
    return failure();
  Progress progress("probing", switches.size());
  for (auto [index, each, own] : llvm::enumerate(switches, choices)) {
    progress.advance();
    if (!each.isFree)
      continue;
    own.back().error = 0;
    for (int32_t level = 0; level < each.getFloatLevel(); ++level) {
      FailureOr<Verdict> error = board.probe(*prober, index, level);
      if (failed(error))
        return failure();
      own[level].error = error->total;
      if (error->total < negligible)
        break;
    }
  }
  for (auto [index, leader] : llvm::enumerate(leaders)) {
    if (index == leader)
      continue;
    for (auto [own, shared] : llvm::zip_equal(choices[index], choices[leader]))
      if (double error = std::exchange(own.error, -1);
          error > 0 && shared.error >= 0)
        shared.error += error;
  }

  promoteGreedily(choices, [&](Promotion step) {
    promotions.push_back(step);
    return true;
  });
  // With every product in float, nothing would be quantized.
  auto quantizesProduct = [&](const Levels &levels) {
    return llvm::any_of(llvm::enumerate(switches), [&](const auto &each) {
      return isProduct(*each.value().layer) &&
             levels[each.index()] != each.value().getFloatLevel();
    });
  };
  while (!promotions.empty() && !quantizesProduct(getLevels(promotions.size())))
    promotions.pop_back();
  return success();
}

Levels BoundSearch::getLevels(size_t steps) const {
  Levels levels(switches.size());
  for (Promotion step : ArrayRef(promotions).take_front(steps))
    levels[step.item] = step.level;
  followLeaders(levels);
  return levels;
}

/// Raises `steps` to the fewest with which the switchboard's error is at most
/// `limit`, and then takes back those that the last has made needless.
FailureOr<Levels> BoundSearch::propose(Switchboard &board, double limit,
                                       size_t &steps) {
  std::optional<Verdict> reached;
  for (size_t enough = promotions.size(); steps < enough;) {
    size_t middle = (steps + enough) / 2;
    FailureOr<Verdict> verdict =
        board.measure(judge.value(), getLevels(middle));
    if (failed(verdict))
      return failure();
    if (verdict->cautious <= limit) {
      enough = middle;
      reached = verdict;
    } else {
      steps = middle + 1;
    }
  }
  Levels levels = getLevels(steps), fewer = levels;
  if (!reached)
    return levels;
  double spare = (limit / reached->cautious - 1) * reached->worst;
  for (Promotion step : llvm::reverse(ArrayRef(promotions).take_front(steps))) {
    ArrayRef<Choice> own = choices[step.item];
    if (double added = own.front().error - own[fewer[step.item]].error;
        added < spare) {
      spare -= added;
      fewer[step.item] = 0;
    }
  }
  followLeaders(fewer);
  if (fewer == levels)
    return levels;
  FailureOr<Verdict> verdict = board.measure(judge.value(), fewer);
  if (failed(verdict))
    return failure();
  return verdict->cautious <= limit ? fewer : levels;
}

LogicalResult BoundSearch::widenUntilMet() {
  FailureOr<Quantizer> quantizer =
      createQuantizer(module, pipeline.getAnnotateOptions(), pipeline.recipe);
  if (failed(quantizer))
    return failure();
  addLevels(*quantizer);
  FailureOr<Switchboard> board = Switchboard::compile(
      rescaled->lookupSymbol<func::FuncOp>(function.getName()), switches,
      pipeline.options.threads);
  if (failed(board) || failed(rank(*board)))
    return failure();
  Levels levels = getLevels(0);
  // Each miss aims lower, so that few attempts are needed.
  double aim = 0.93;
  for (size_t steps = 0;
       last.verdict.cautious > allowed && steps < promotions.size();
       aim *= aim) {
    FailureOr<Verdict> simulated = board->measure(judge.value(), levels);
    if (failed(simulated))
      return failure();
    FailureOr<Levels> proposed = propose(
        *board, aim * allowed * simulated->cautious / last.verdict.cautious,
        ++steps);
    if (failed(proposed) || failed(attempt(levels = *proposed)))
      return failure();
  }
  return success();
}

void BoundSearch::accept() {
  for (auto &[loc, text] : last.warnings)
    emitWarning(loc, text);
  emitRemark(module.getLoc())
      << "widened " << pipeline.recipe.rules.size() - ownRules.size() << " of "
      << switches.size()
      << " quantized layers; the worst output has an SQNR of "
      << formatSqnr(last.verdict.worst)
      << (pipeline.options.holdOut ? " on the samples held out" : "");
  module.getBodyRegion().takeBody(last.module->getBodyRegion());
  module->setAttrs(last.module->getOperation()->getAttrDictionary());
}

LogicalResult BoundSearch::run() {
  if (failed(createJudge()) || failed(attemptBase()) ||
      (last.verdict.cautious > allowed && !switches.empty() &&
       failed(widenUntilMet())))
    return failure();
  if (last.verdict.worst > allowed)
    return emitError(module.getLoc())
           << llvm::formatv("min-sqnr={0} cannot be met: ", decibels).str()
           << "the best SQNR reached with a layer still quantized is "
           << formatSqnr(least);
  constexpr size_t kFewestSamples = 4;
  if (size_t count = judge.value().countSamples();
      pipeline.options.holdOut != 0 && count < kFewestSamples)
    emitWarning(module.getLoc())
        << "the bound is checked on only " << count
        << " held-out sample(s), so other samples may miss it by far";
  else if (last.verdict.cautious > allowed)
    emitWarning(module.getLoc())
        << "the bound is met without a margin, so other samples may miss it";
  accept();
  return success();
}

LogicalResult meetErrorBound(ModuleOp module, Pipeline &pipeline,
                             double decibels) {
  Sampling all = pipeline.getSampling();
  all.holdOut = 0;
  FailureOr<func::FuncOp> function = findSampledFunction(module, all.entry);
  if (failed(function))
    return failure();
  FailureOr<Work> work = Work::estimate(*function, all);
  if (failed(work))
    return failure();
  unsigned &holdOut = pipeline.options.holdOut;
  holdOut = std::min<size_t>(holdOut ? holdOut : 4, work->countSamples());
  if (work->countSamples() == 1) {
    holdOut = 0;
    emitWarning(module.getLoc()) << "one sample leaves none to hold out, so "
                                    "the bound holds only for that one";
  }
  return BoundSearch(module, *function, pipeline, *work, decibels).run();
}

} // namespace mlir::qgraph
