//===- Functions.cpp - Chains that apply one function to each element -----===//
//
// A chain gets its kind from what it computes, so any spelling of an activation
// has the same one.
//
//===----------------------------------------------------------------------===//

#include "Layers/Functions.h"
#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Analysis/OpQueue.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"

namespace mlir::qgraph {

bool UnaryFunction::append(Operation *op) {
  linalg::LinalgOp generic = asElementwise(op);
  if (!generic || getViewedOperand(op) ||
      getShape(op->getResult(0)) != getShape(values.front()))
    return false;
  SmallVector<std::pair<unsigned, size_t>, 2> sources;
  SmallVector<std::pair<unsigned, double>> constants;
  for (OpOperand *input : generic.getDpsInputOperands()) {
    const Value *source = llvm::find(values, input->get());
    if (source != values.end() && isPointwise(generic, input))
      sources.emplace_back(input->getOperandNumber(), source - values.begin());
    else if (std::optional<double> constant = readUniform(input->get()))
      constants.emplace_back(input->getOperandNumber(), *constant);
    else
      return false;
  }
  std::optional<ScalarProgram> program =
      ScalarProgram::compile(generic, getYielded(generic));
  if (!program || sources.empty())
    return false;
  for (auto [input, constant] : constants)
    program->setInput(input, constant);
  links.push_back({std::move(*program), std::move(sources)});
  values.push_back(op->getResult(0));
  return true;
}

float UnaryFunction::operator()(float x) {
  SmallVector<double> results = {x};
  for (Link &link : links) {
    for (auto [input, source] : link.sources)
      link.program.setInput(input, results[source]);
    std::optional<double> result = link.program.run();
    if (!result)
      return NAN;
    results.push_back(*result);
  }
  return static_cast<float>(results.back());
}

static std::optional<UnaryFunction> compose(Value input,
                                            ArrayRef<Operation *> ops) {
  UnaryFunction function(input);
  if (llvm::all_of(ops, [&](Operation *op) { return function.append(op); }))
    return function;
  return std::nullopt;
}

std::optional<UnaryFunction> UnaryFunction::get(const Layer &layer) {
  return compose(layer.operands.front().get(), layer.ops);
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
static double hardSigmoid(double x) { return std::clamp(x / 6 + 0.5, 0., 1.); }

namespace {
struct NamedFunction {
  StringLiteral kind;
  double (*evaluate)(double);
  std::optional<std::pair<float, float>> range = std::nullopt;
};
} // namespace

constexpr NamedFunction kNamedFunctions[] = {
    {"sigmoid", sigmoid, std::pair(0.F, 1.F)},
    {"tanh", [](double x) { return std::tanh(x); }, std::pair(-1.F, 1.F)},
    {"silu", [](double x) { return x * sigmoid(x); }},
    {"hardswish", [](double x) { return x * hardSigmoid(x); }},
    {"hardsigmoid", hardSigmoid, std::pair(0.F, 1.F)},
    {"gelu", [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }}};

/// Empty if the function has no name.
static StringRef classify(UnaryFunction &function) {
  static constexpr float kProbes[] = {-1e4, -40, -8,   -3.5, -2.5, -1.5,
                                      -0.7, 0,   0.25, 0.75, 1.5,  2.5,
                                      3.5,  8,   40,   1e4};
  // Wide enough for GELU's tanh approximation, and constants in half precision.
  constexpr double kTolerance = 2e-3;
  // Far out, a correct formula may give infinity over infinity.
  SmallVector<float> results =
      llvm::map_to_vector(kProbes, [&](float x) { return function(x); });
  for (auto [kind, reference, range] : kNamedFunctions) {
    bool agrees = true;
    for (auto [x, y] : llvm::zip_equal(kProbes, results))
      agrees &= std::abs(y - reference(x)) <=
                    kTolerance * std::max(std::abs(reference(x)), 1.0) ||
                (std::isnan(y) && std::abs(x) > 40);
    if (agrees)
      return kind;
  }
  return "";
}

/// `first`, and the ops after it that are functions of `input` alone, each
/// after its operands.
static SmallVector<Operation *> growChain(Operation *first, Value input) {
  UnaryFunction function(input);
  if (!function.append(first))
    return {};
  SmallVector<Operation *> ops = {first};
  OpQueue queue(first);
  queue.pop();
  queue.pushReaders(input);
  queue.pushReaders(first->getResult(0));
  constexpr size_t kMaxOps = 24;
  for (Operation *next; ops.size() < kMaxOps && (next = queue.pop());) {
    if (first->isBeforeInBlock(next) && function.append(next)) {
      ops.push_back(next);
      queue.pushReaders(next->getResult(0));
    }
  }
  return ops;
}

/// The ops of `chain` that its last depends on. Empty if they leave out the
/// first, or if another op reads a value between them.
static SmallVector<Operation *> getClosedPart(ArrayRef<Operation *> chain) {
  SmallVector<Operation *> part = {chain.back()};
  for (Operation *op : llvm::reverse(chain.drop_back())) {
    bool inside = false, outside = false;
    for (OpOperand &use :
         llvm::make_filter_range(op->getUses(), readsElements)) {
      bool isInPart = llvm::is_contained(part, use.getOwner());
      inside |= isInPart;
      outside |= !isInPart;
    }
    if (inside && outside)
      return {};
    if (inside)
      part.insert(part.begin(), op);
  }
  if (part.front() != chain.front())
    return {};
  return part;
}

static bool isAffine(Operation *op) {
  return llvm::any_of(op->getOpOperands(), [](OpOperand &input) {
    return !isConstant(input.get()) && matchAffine(input, {});
  });
}

/// The kind of a chain that is no known activation, or nothing for a mere
/// scaling and for the arithmetic inside a normalization.
static StringRef classifyUnnamed(ArrayRef<Operation *> ops, Value input) {
  if (llvm::all_of(ops, [](Operation *op) { return bool(matchClamp(op)); }))
    return "clamp";
  if (llvm::all_of(ops, isAffine) || isStatistic(input) ||
      llvm::all_of(ops.back()->getUsers(), computesStatistic))
    return "";
  return "unary";
}

/// Such a chain must see the model's input before it is quantized.
static bool replacesNanOfInput(Value input, ArrayRef<Operation *> ops) {
  if (!isa<BlockArgument>(getViewRoot(input)))
    return false;
  std::optional<UnaryFunction> function = compose(input, ops);
  return function && !std::isnan((*function)(NAN));
}

std::optional<Layer> matchFunction(Operation *anchor) {
  linalg::LinalgOp op = asElementwise(anchor);
  if (!op)
    return std::nullopt;
  SmallVector<Value> inputs = op.getDpsInputs();
  llvm::erase_if(inputs, isConstant);
  if (inputs.empty() || !llvm::all_equal(inputs) || !isF32Tensor(inputs[0]))
    return std::nullopt;
  Value input = inputs.front();

  // The longest known activation wins, else the longest chain.
  Layer layer;
  SmallVector<Operation *> chain = growChain(op, input);
  if (llvm::all_of(chain, isAffine))
    return std::nullopt;
  for (; !chain.empty(); chain.pop_back()) {
    SmallVector<Operation *> part = getClosedPart(chain);
    if (part.empty() || !isF32Tensor(part.back()->getResult(0)))
      continue;
    std::optional<UnaryFunction> function = compose(input, part);
    StringRef name = function ? classify(*function) : "";
    if (!name.empty()) {
      layer.kind = name;
      layer.ops = part;
      break;
    }
    if (layer.kind.empty()) {
      layer.kind = classifyUnnamed(part, input);
      layer.ops = part;
    }
  }
  if (layer.kind.empty() ||
      (layer.kind == "unary" && replacesNanOfInput(input, layer.ops)))
    return std::nullopt;
  layer.anchor = op;
  layer.result = layer.ops.back()->getResult(0);
  addReadsOf(input, layer);
  return layer;
}

static void annotateFunction(const Layer &layer, const LayerConfig &config,
                             Annotations &annotations) {
  annotateInputs(layer, config, annotations);
  annotateResults(layer, config, annotations);
}

void addFunctionKinds(KindRegistry &kinds) {
  KindTraits clamp;
  clamp.computation = Computation::Clamp;
  cantFail(kinds.add("clamp", clamp));

  KindTraits function;
  function.computation = Computation::Function;
  function.annotator = annotateFunction;
  function.worth = Worth::IfReadersRoundAlike;
  function.needsIntegerInputs = true;
  for (const NamedFunction &named : kNamedFunctions) {
    KindTraits traits = function;
    traits.resultRange = named.range;
    cantFail(kinds.add(named.kind, traits));
  }
  function.mayBeSteep = true;
  cantFail(kinds.add("unary", function));
}

} // namespace mlir::qgraph
