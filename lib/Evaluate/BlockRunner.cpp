//===- BlockRunner.cpp - A block with a choice of precisions --------------===//

#include "Evaluate/BlockRunner.h"
#include "Analysis/Constants.h"
#include "Convert/Convert.h"
#include "Support/HeldWarnings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

namespace {
/// Turns one layer of a copied function into its chain of variants.
struct VariantBuilder {
  Value buildVariant(OpBuilder &builder, int32_t level) const;
  Value buildChain(OpBuilder &builder, Value choice, int32_t level) const;

  const TunableLayer &variants;
  const IRMapping &copies;
  /// Which of the layer's results to build.
  size_t resultIndex;
};
} // namespace

Value VariantBuilder::buildVariant(OpBuilder &builder, int32_t level) const {
  const Layer &layer = *variants.layer;
  Value wanted = layer.getResults()[resultIndex];
  SmallVector<Operation *> ops =
      llvm::filter_to_vector(layer.ops, [&](Operation *op) {
        return copies.contains(op) &&
               op->getBlock() == layer.anchor->getBlock() &&
               !wanted.getDefiningOp()->isBeforeInBlock(op);
      });
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  IRMapping mapping;
  for (Operation *op : ops)
    builder.clone(*copies.lookup(op), mapping);
  Value result = mapping.lookup(copies.lookup(wanted));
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
    // The reader is missing if only a later result needs it.
    Operation *reader =
        mapping.lookupOrNull(copies.lookupOrNull(operand.edge->getOwner()));
    if (!reader || !rounded.spec || (needsRange && !rounded.range))
      continue;
    OpOperand &edge = reader->getOpOperand(operand.edge->getOperandNumber());
    Value &site = sites[{edge.get(), rounded.spec}];
    if (edge.get().getParentBlock() == builder.getBlock())
      front.setInsertionPointAfterValue(edge.get());
    if (!site)
      site = AnnotateOp::create(
          front, layer.anchor->getLoc(), edge.get(),
          front.getStringAttr(layer.name + "." + Twine(level) + "." +
                              Twine(index) + "." + Twine(resultIndex)),
          rounded.spec,
          rounded.axes.empty() ? nullptr
                               : front.getDenseI64ArrayAttr(rounded.axes),
          needsRange ? rounded.range : nullptr, /*layer=*/nullptr);
    edge.set(site);
  }
  return result;
}

Value VariantBuilder::buildChain(OpBuilder &builder, Value choice,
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

LogicalResult BlockRunner::compile(func::FuncOp function,
                                   const ModelBlock &block,
                                   ArrayRef<TunableLayer> tunables,
                                   int threads) {
  HeldWarnings ofVariants(function.getContext());
  IRMapping copies;
  OwningOpRef<ModuleOp> module = block.step.outline(function, copies);
  auto entry = module->lookupSymbol<func::FuncOp>(function.getName());
  OpBuilder builder(entry);
  Location loc = builder.getUnknownLoc();
  if (failed(entry.insertArgument(
          entry.getNumArguments(),
          RankedTensorType::get(int64_t(block.tunables.size() + 1),
                                builder.getI32Type()),
          nullptr, loc)))
    return failure();
  for (auto [place, index] : llvm::enumerate(block.tunables)) {
    const TunableLayer &each = tunables[index];
    floatLevels.push_back(each.getFloatLevel());
    for (auto [number, original] : llvm::enumerate(each.layer->getResults())) {
      // The result may have no reader, or belong to another block.
      if (!copies.contains(original.getDefiningOp()))
        continue;
      Value result = copies.lookup(original);
      builder.setInsertionPointAfterValue(result);
      Value choice = tensor::ExtractOp::create(
          builder, loc, entry.getArguments().back(),
          Value(arith::ConstantIndexOp::create(builder, loc, int64_t(place))));
      result.replaceUsesWithIf(
          VariantBuilder{each, copies, number}.buildChain(builder, choice, 0),
          [](OpOperand &use) { return !isa<tensor::DimOp>(use.getOwner()); });
    }
  }
  // A block without layers still takes a tensor that is not empty.
  floatLevels.push_back(0);
  scratch.protect(*module);
  if (failed(convert(*module)))
    return failure();
  scratch.sweep(*module);
  return program.emplace().compile(std::move(module), function.getName(),
                                   threads, WatchedProgram::Purpose::FewRuns);
}

BlockRunner::~BlockRunner() {
  program.reset();
  scratch.sweepAll();
}

llvm::Expected<SmallVector<HostTensor>>
BlockRunner::run(ArrayRef<HostTensor> inputs, std::optional<Setting> setting) {
  std::vector<int32_t> levels = floatLevels;
  if (setting)
    levels[setting->place] = setting->level;
  SmallVector<HostTensor> all(inputs);
  all.push_back({QRT_I32, {int64_t(levels.size())}, levels.data(), nullptr});
  return program->run(all);
}

} // namespace mlir::qgraph
