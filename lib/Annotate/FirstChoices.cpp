//===- FirstChoices.cpp - Layers that a scheme would ruin -----------------===//

#include "Annotate/FirstChoices.h"
#include "Analysis/Layout.h"
#include "Annotate/Constraints.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

FirstChoices::FirstChoices(ArrayRef<Layer> layers, ArrayRef<Rule> rules,
                           const TargetConstraints &target)
    : producers(mapProducers(layers)), target(target) {
  if (layers.empty())
    return;
  const auto &registry =
      getRegistry<SchemeRegistry>(layers.front().anchor->getContext());
  const SchemeTraits &traits = registry.getTraits(rules.back().scheme);
  for (const Layer &layer : layers)
    if (layer.anchor->hasAttr(kPerTokenAttr))
      schemes[&layer] = traits.perToken;
  widenVocabularies(layers, rules, traits);
  // A registered kind may lack the other scheme, and would then stay float.
  for (const Layer &layer : layers)
    if (StringRef scheme = getScheme(layer);
        isLinear(layer) && !isFloatScheme(scheme) &&
        !registry.lookup(scheme, layer.kind))
      schemes.erase(&layer);
}

static int64_t countWeightRows(const Layer &layer) {
  return getCanonicalShape(*layer.find(OperandRole::Weight)).front();
}

/// A vocabulary has at least a token for each byte, or for each input. Smaller
/// tables hold classes or types.
static bool scoresVocabulary(const Layer &layer) {
  constexpr int64_t kBytes = 256;
  if (!isLinear(layer))
    return false;
  SmallVector<int64_t> shape = getCanonicalShape(layer.operands[1]);
  return shape[0] >= std::min(shape[1], kBytes);
}

void FirstChoices::widenLastBlocks(ArrayRef<Layer> layers, const Layer &head,
                                   StringRef scheme) {
  constexpr size_t kLayersForEach = 15;
  SmallVector<const Layer *> body;
  for (const Layer &layer : layers.take_front(&head - layers.begin()))
    if (isLinear(layer) && layer.anchor->getBlock() == head.anchor->getBlock())
      body.push_back(&layer);
  for (const Layer *layer :
       ArrayRef(body).take_back(body.size() / kLayersForEach))
    schemes[layer] = scheme;
}

/// The last hidden state of a language model has huge channels, and its logits
/// share an offset that hides the error which softmax sees. A head is a linear
/// layer that scores the rows of an embedding.
void FirstChoices::widenVocabularies(ArrayRef<Layer> layers,
                                     ArrayRef<Rule> rules,
                                     const SchemeTraits &traits) {
  StringRef scheme = traits.forHead;
  if (scheme.empty())
    return;
  // A target that runs packed weights runs those of 8 bits.
  MLIRContext *context = layers.front().anchor->getContext();
  const auto &registry = getRegistry<SchemeRegistry>(context);
  LayerConfig config =
      getLinearConfig(context, rules.back().scheme, rules.back().options);
  if (!allowsScheme(registry, target, scheme) && !hasGroups(config.weight)) {
    scheme = kFloatScheme;
    if (!allowsScheme(registry, target, scheme))
      return;
  }
  llvm::MapVector<func::FuncOp, SmallVector<const Layer *>> embeddings;
  for (const Layer &layer : layers)
    if (auto function = layer.anchor->getParentOfType<func::FuncOp>();
        function && computes(layer, Computation::Lookup))
      embeddings[function].push_back(&layer);
  for (auto &[function, tables] : embeddings) {
    for (Value result : function.front().getTerminator()->getOperands()) {
      const Layer *head = findHead(result, producers);
      auto isRuled = [&](const Rule &rule) { return rule.accepts(*head); };
      auto isScored = [&](const Layer *table) {
        return countWeightRows(*table) == countWeightRows(*head);
      };
      if (!head || !scoresVocabulary(*head) ||
          llvm::none_of(tables, isScored) ||
          llvm::any_of(rules.drop_back(), isRuled))
        continue;
      schemes[head] = scheme;
      if (!traits.forLastBlocks.empty() &&
          allowsScheme(registry, target, traits.forLastBlocks))
        widenLastBlocks(layers, *head, traits.forLastBlocks);
      if (!isFloatScheme(scheme))
        for (const Layer *table : tables)
          schemes[table] = scheme;
    }
  }
}

void FirstChoices::refine(const Layer &layer, LayerConfig &config) const {
  // In a row this short, even equal probabilities get four steps of 1/255.
  constexpr int64_t kShortRow = 64;
  SpecAttr spec = config.activation;
  if (!target.runsEveryScheme || !isMatmul(layer) || !spec ||
      spec.getDynamic() || spec.getStorage().getWidth() != 8)
    return;
  const LayerOperand &input = layer.operands.front();
  int64_t length = getCanonicalShape(input).back();
  if ((ShapedType::isStatic(length) && length <= kShortRow) ||
      !findSoftmax(input.get(), producers))
    return;
  MLIRContext *context = spec.getContext();
  config.activation = SpecAttr::get(
      context, IntegerType::get(context, 8, IntegerType::Unsigned), 0, 255,
      /*symmetric=*/false, Granularity::Token, /*dynamic=*/true, "minmax");
}

} // namespace mlir::qgraph
