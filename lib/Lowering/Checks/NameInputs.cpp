//===- NameInputs.cpp - Checks that say which input is at fault -----------===//

#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Lowering/Pass.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_NAMEINPUTS
#include "qgraph/LoweringPasses.h.inc"

static std::string getInputName(BlockArgument input) {
  StringRef name = getArgumentName(input);
  return name.empty() ? "input" + std::to_string(input.getArgNumber())
                      : escapeControls(name);
}

/// How to write `op` with its operands as {0}, {1} and {2}, or null.
static const char *getFormula(Operation *op) {
  // In the order of arith::CmpIPredicate.
  static constexpr const char *kComparisons[] = {
      "({0} == {1})", "({0} != {1})", "({0} < {1})", "({0} <= {1})",
      "({0} > {1})",  "({0} >= {1})", "({0} < {1})", "({0} <= {1})",
      "({0} > {1})",  "({0} >= {1})"};
  auto as = [](const char *text) { return [text](auto) { return text; }; };
  return TypeSwitch<Operation *, const char *>(op)
      .Case([](arith::CmpIOp compare) {
        return kComparisons[size_t(compare.getPredicate())];
      })
      .Case<arith::IndexCastOp>(as("{0}"))
      .Case<arith::AddIOp>(as("({0} + {1})"))
      .Case<arith::SubIOp>(as("({0} - {1})"))
      .Case<arith::MulIOp>(as("({0} * {1})"))
      .Case<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp>(
          as("({0} // {1})"))
      .Case<arith::RemSIOp, arith::RemUIOp>(as("({0} % {1})"))
      .Case<arith::MinSIOp, arith::MinUIOp>(as("min({0}, {1})"))
      .Case<arith::MaxSIOp, arith::MaxUIOp>(as("max({0}, {1})"))
      .Case<arith::AndIOp>(as("({0} and {1})"))
      .Case<arith::OrIOp>(as("({0} or {1})"))
      .Case<arith::SelectOp>(as("({1} if {0} else {2})"))
      .Default(as(nullptr));
}

/// Writes `value` in terms of the inputs' sizes, in at most `steps` ops.
static std::optional<std::string> writeFormula(Value value, int &steps) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return std::to_string(*constant);
  Operation *op = value.getDefiningOp();
  if (auto size = dyn_cast_or_null<tensor::DimOp>(op)) {
    auto input = dyn_cast<BlockArgument>(size.getSource());
    if (!input || !isa<func::FuncOp>(input.getOwner()->getParentOp()) ||
        !size.getConstantIndex())
      return std::nullopt;
    return llvm::formatv("{0}.shape[{1}]", getInputName(input),
                         *size.getConstantIndex());
  }
  const char *formula = op && --steps >= 0 ? getFormula(op) : nullptr;
  if (!formula)
    return std::nullopt;
  std::array<std::string, 3> parts;
  for (auto [part, operand] : llvm::zip(parts, op->getOperands())) {
    std::optional<std::string> text = writeFormula(operand, steps);
    if (!text)
      return std::nullopt;
    part = std::move(*text);
  }
  return llvm::formatv(/*Validate=*/false, formula, parts[0], parts[1],
                       parts[2]);
}

static void addFormula(cf::AssertOp op) {
  // Nobody reads a longer one.
  int steps = 16;
  std::optional<std::string> text = writeFormula(op.getArg(), steps);
  if (!text || op.getMsg().contains(".shape[") ||
      !StringRef(*text).contains(".shape["))
    return;
  StringRef formula = *text;
  if (formula.consume_front("("))
    formula.consume_back(")");
  op.setMsg((op.getMsg() + "; it needs " + formula).str());
}

namespace {
/// Follows the elements of integer inputs for as long as they stay integers.
class IndexSources {
public:
  explicit IndexSources(func::FuncOp function) {
    for (BlockArgument input : function.getArguments())
      if (holdsIntegers(input))
        sources[input] = input;
    function.walk([&](Operation *op) {
      if (!isa<tensor::DimOp>(op))
        visit(op);
    });
  }

  /// The input that `value` comes from; of several, the first that it reads.
  BlockArgument lookup(Value value) const {
    if (auto element = dyn_cast<BlockArgument>(value))
      if (auto op =
              dyn_cast<linalg::LinalgOp>(element.getOwner()->getParentOp()))
        value = op.getMatchingOpOperand(element)->get();
    return sources.lookup(value);
  }

private:
  static bool holdsIntegers(Value value) {
    return getElementTypeOrSelf(value).isIntOrIndex();
  }

  void visit(Operation *op) {
    SmallVector<Value> operands(op->getOperands());
    if (isa<linalg::LinalgOp>(op))
      operands = op->getRegion(0).front().back().getOperands();
    // A mask says which index is taken, and is none itself.
    for (Value operand : operands)
      if (BlockArgument input = lookup(operand);
          input && !getElementTypeOrSelf(operand).isInteger(1))
        for (Value result : op->getResults())
          if (holdsIntegers(result))
            sources.try_emplace(result, input);
  }

  DenseMap<Value, BlockArgument> sources;
};
} // namespace

/// `size` is that of the axis that `op` indexes, if it is static.
static std::string describeBadIndex(Operation *op, BlockArgument input,
                                    std::optional<int64_t> size) {
  std::string message =
      "an index from '" + getInputName(input) + "' is out of range";
  if (auto name = op->getLoc()->findInstanceOf<NameLoc>())
    message += " in '" + escapeControls(name.getName()) + "'";
  if (size)
    message += llvm::formatv(": it must be from 0 to {0}", *size - 1);
  return message;
}

/// torch-mlir checks an index against its upper bound and then against 0. Those
/// checks stay where a kernel has replaced the lookup.
static void rewordBounds(cf::AssertOp op, const IndexSources &sources) {
  auto below = op.getArg().getDefiningOp<arith::CmpIOp>();
  BlockArgument input = below ? sources.lookup(below.getLhs()) : nullptr;
  if (!input || op.getMsg() != "index must be smaller than dim size")
    return;
  op.setMsg(describeBadIndex(op, input, getConstantIntValue(below.getRhs())));
  Operation *next = op->getNextNode();
  while (next && !isa<cf::AssertOp>(next))
    next = next->getNextNode();
  if (auto above = cast_or_null<cf::AssertOp>(next);
      above && above.getMsg() == "index must be larger or equal to 0")
    above.setMsg(op.getMsg());
}

/// Gives an index from an input a check of its own, before the general one.
static void checkLookup(tensor::ExtractOp op, const IndexSources &sources) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (auto [axis, index] : llvm::enumerate(op.getIndices())) {
    BlockArgument input = sources.lookup(index);
    if (!input)
      continue;
    Value size = b.createOrFold<tensor::DimOp>(op.getTensor(), axis);
    cf::AssertOp::create(
        b,
        b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, index, size),
        describeBadIndex(op, input, getConstantIntValue(size)));
  }
}

static void nameInputs(func::FuncOp function) {
  IndexSources sources(function);
  function.walk([&](cf::AssertOp op) {
    addFormula(op);
    rewordBounds(op, sources);
  });
  function.walk([&](tensor::ExtractOp op) { checkLookup(op, sources); });
}

template struct PassFromFunction<impl::NameInputsBase, nameInputs>;

} // namespace mlir::qgraph
