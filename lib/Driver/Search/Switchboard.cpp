//===- Switchboard.cpp - A model whose layers switch schemes --------------===//

#include "Driver/Search/Switchboard.h"
#include "Annotate/Annotations.h"
#include "Annotate/Decisions.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Kinds.h"
#include "Support/HeldWarnings.h"
#include "Transforms/Grid.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

static bool roundsOfItsOwn(const Layer &layer) {
  return isProduct(layer) || isFunction(layer) ||
         llvm::is_contained({"embedding", "add", "sub", "mul", "avg_pool2d"},
                            layer.kind);
}

static DenseF32ArrayAttr getRange(const SharingGroup &group) {
  Span span;
  if (auto fixed = dyn_cast<FixedSpecAttr>(group.spec))
    for (int64_t code : {fixed.getMin(), fixed.getMax()})
      span.include(float(double(code - fixed.getZeroPoint()) *
                         fixed.getScale().getValueAsDouble()));
  for (AnnotateOp member : group.members)
    for (float end : member.getRange().value_or(ArrayRef<float>()))
      span.include(end);
  return span.low == span.high ? nullptr
                               : DenseF32ArrayAttr::get(group.spec.getContext(),
                                                        {span.low, span.high});
}

void collectRoundings(ModuleOp module, Roundings &roundings) {
  Sites sites = resolveSites(module).value_or(Sites());
  auto groupOf = sites.mapMembers();
  for (const Layer &layer : findLayers(module)) {
    if (!roundsOfItsOwn(layer))
      continue;
    auto &operands = roundings[layer.name];
    operands.resize(layer.operands.size() -
                    (layer.find(OperandRole::Bias) != nullptr));
    for (auto [rounded, operand] : llvm::zip_first(operands, layer.operands)) {
      auto site = operand.get().getDefiningOp<AnnotateOp>();
      if (const SharingGroup *group = groupOf.lookup(site))
        rounded = {group->spec, llvm::to_vector(site.getAxes()),
                   getRange(*group)};
      else if (operand.role != OperandRole::Weight)
        rounded = {};
    }
  }
}

std::vector<Switch> createSwitches(func::FuncOp function,
                                   ArrayRef<Layer> layers,
                                   const Roundings &roundings,
                                   ModuleOp annotated) {
  llvm::StringSet<> ruled;
  for (const Layer &layer : findLayers(annotated))
    if (!followsDefault(layer))
      ruled.insert(layer.name);
  std::vector<Switch> switches;
  for (const Layer &layer : layers) {
    auto operands = roundings.lookup(layer.name);
    if (layer.anchor->getParentOp() == function &&
        llvm::any_of(operands, [](const RoundedOperand &operand) {
          return bool(operand.spec);
        }))
      switches.push_back({&layer, {operands}, !ruled.contains(layer.name)});
  }
  return switches;
}

SmallVector<RoundedOperand, 2> widen(const Switch &base,
                                     const LayerConfig &config) {
  SmallVector<RoundedOperand, 2> level = base.levels.front();
  for (auto [rounded, operand] : llvm::zip_first(level, base.layer->operands)) {
    SpecAttr spec =
        operand.role == OperandRole::Weight ? config.weight : config.activation;
    rounded.spec = spec;
    if (spec)
      rounded.axes = getScaleAxes(operand, spec);
  }
  return level;
}

namespace {
/// Turns one layer of a copied function into its chain of variants.
struct SwitchBuilder {
  Value buildVariant(OpBuilder &builder, int32_t level) const;
  Value buildChain(OpBuilder &builder, Value choice, int32_t level) const;

  const Switch &variants;
  const IRMapping &copies;
};
} // namespace

Value SwitchBuilder::buildVariant(OpBuilder &builder, int32_t level) const {
  const Layer &layer = *variants.layer;
  SmallVector<Operation *> ops =
      llvm::filter_to_vector(layer.ops, [&](Operation *op) {
        return op->getBlock() == layer.anchor->getBlock() &&
               !layer.result.getDefiningOp()->isBeforeInBlock(op);
      });
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  IRMapping mapping;
  for (Operation *op : ops)
    builder.clone(*copies.lookup(op), mapping);
  Value result = mapping.lookup(copies.lookup(layer.result));
  if (level == variants.getFloatLevel())
    return result;

  // A function's chain may read its one input several times.
  DenseMap<std::pair<Value, Attribute>, Value> sites;
  OpBuilder front = builder;
  front.setInsertionPointToStart(builder.getBlock());
  for (auto [index, rounded] : llvm::enumerate(variants.levels[level])) {
    const LayerOperand &operand = layer.operands[index];
    auto spec = dyn_cast_or_null<SpecAttr>(rounded.spec);
    bool needsRange =
        spec && !spec.getDynamic() && operand.role != OperandRole::Weight;
    if (!rounded.spec || (needsRange && !rounded.range))
      continue;
    OpOperand &edge = mapping.lookup(copies.lookup(operand.edge->getOwner()))
                          ->getOpOperand(operand.edge->getOperandNumber());
    Value &site = sites[{edge.get(), rounded.spec}];
    if (edge.get().getParentBlock() == builder.getBlock())
      front.setInsertionPointAfterValue(edge.get());
    if (!site)
      site = AnnotateOp::create(
          front, layer.anchor->getLoc(), edge.get(),
          front.getStringAttr(layer.name + "." + Twine(level) + "." +
                              Twine(index)),
          rounded.spec,
          rounded.axes.empty() ? nullptr
                               : front.getDenseI64ArrayAttr(rounded.axes),
          needsRange ? rounded.range : nullptr, /*layer=*/nullptr);
    edge.set(site);
  }
  return result;
}

Value SwitchBuilder::buildChain(OpBuilder &builder, Value choice,
                                int32_t level) const {
  if (level == variants.getFloatLevel())
    return buildVariant(builder, level);
  Location loc = builder.getUnknownLoc();
  Value isChosen = arith::CmpIOp::create(
      builder, loc, arith::CmpIPredicate::eq, choice,
      arith::ConstantIntOp::create(builder, loc, level, 32));
  return scf::IfOp::create(
             builder, loc, isChosen,
             [&](OpBuilder &b, Location) {
               scf::YieldOp::create(b, loc, buildVariant(b, level));
             },
             [&](OpBuilder &b, Location) {
               scf::YieldOp::create(b, loc, buildChain(b, choice, level + 1));
             })
      .getResult(0);
}

FailureOr<Switchboard> Switchboard::compile(func::FuncOp function,
                                            ArrayRef<Switch> switches,
                                            int threads) {
  auto module = function->getParentOfType<ModuleOp>();
  HeldWarnings ofVariants(module.getContext());
  IRMapping copies;
  OwningOpRef<ModuleOp> copy(cast<ModuleOp>(module->clone(copies)));
  auto entry = cast<func::FuncOp>(copies.lookup(function.getOperation()));
  OpBuilder builder(entry);
  Location loc = builder.getUnknownLoc();
  if (failed(entry.insertArgument(
          entry.getNumArguments(),
          RankedTensorType::get(int64_t(switches.size()), builder.getI32Type()),
          nullptr, loc)))
    return failure();
  Switchboard board;
  board.function = function;
  for (const Switch &each : switches) {
    Value result = copies.lookup(each.layer->result);
    builder.setInsertionPointAfterValue(result);
    Value index = arith::ConstantIndexOp::create(
        builder, loc, int64_t(board.floatLevels.size()));
    Value choice = tensor::ExtractOp::create(
        builder, loc, entry.getArguments().back(), index);
    result.replaceUsesWithIf(
        SwitchBuilder{each, copies}.buildChain(builder, choice, 0),
        [](OpOperand &use) { return !isa<tensor::DimOp>(use.getOwner()); });
    board.floatLevels.push_back(each.getFloatLevel());
  }
  if (failed(convert(*copy)))
    return failure();
  ExecutableOptions options;
  options.entry = function.getName();
  options.threads = threads;
  auto executable = Executable::compile(std::move(copy), options);
  if (failed(executable))
    return failure();
  board.executable = std::move(*executable);
  return board;
}

llvm::Expected<SmallVector<HostTensor>>
Switchboard::run(ArrayRef<HostTensor> inputs, ArrayRef<int32_t> levels) {
  SmallVector<HostTensor> all(inputs);
  all.push_back({QRT_I32, {int64_t(levels.size())}, levels.data(), nullptr});
  return executable->run(all);
}

FailureOr<Judge> Switchboard::createJudge(const Sampling &sampling,
                                          size_t count) {
  return Judge::create(
      function, sampling, count,
      [&](ArrayRef<HostTensor> inputs) { return run(inputs, floatLevels); });
}

FailureOr<Verdict> Switchboard::measure(const Judge &judge,
                                        ArrayRef<int32_t> levels) {
  return judge.judge(
      [&](ArrayRef<HostTensor> inputs) { return run(inputs, levels); });
}

FailureOr<Verdict> Switchboard::probe(const Judge &judge, size_t index,
                                      int32_t level) {
  std::vector<int32_t> levels = floatLevels;
  levels[index] = level;
  return measure(judge, levels);
}

} // namespace mlir::qgraph
