//===- FirstChoices.cpp - Layers that a scheme would ruin -----------------===//

#include "Annotate/FirstChoices.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Schemes/Builtin.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

FirstChoices::FirstChoices(ArrayRef<Layer> layers, ArrayRef<Rule> rules,
                           bool mayMixSchemes)
    : producers(mapProducers(layers)), mayMixSchemes(mayMixSchemes) {
  if (SchemeRegistry::normalize(rules.back().scheme) == "W8A8")
    for (const Layer &layer : layers)
      if (layer.anchor->hasAttr(kPerTokenAttr))
        schemes[&layer] = kPerTokenScheme;
  if (!layers.empty())
    widenVocabularies(layers, rules);
}

static int64_t countWeightRows(const Layer &layer) {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  return getCanonicalShape(getShape(weight->get()), weight->layout).front();
}

/// A vocabulary has at least a token for each byte, or for each input. Smaller
/// tables hold classes or types.
static bool scoresVocabulary(const Layer &layer) {
  constexpr int64_t kBytes = 256;
  if (!isLinear(layer))
    return false;
  const LayerOperand &weight = layer.operands[1];
  SmallVector<int64_t> shape =
      getCanonicalShape(getShape(weight.get()), weight.layout);
  return shape[0] >= std::min(shape[1], kBytes);
}

/// What a head takes in place of the default: 8-bit weights, and wide inputs.
static StringRef chooseHeadScheme(MLIRContext *context, const Rule &rule,
                                  bool mayMixSchemes) {
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(rule.scheme, "linear");
  if (!scheme || scheme->origin != kBuiltinOrigin)
    return "";
  LayerConfig config = scheme->getConfig(context, rule.options);
  if (!config.weight)
    return "";
  if (!mayMixSchemes && !hasGroups(config.weight))
    return kFloatScheme;
  return config.activation && !config.activation.getDynamic() ? "A16W8"
                                                              : "W8A16";
}

/// The first token carries huge values through a language model, which its last
/// blocks cancel. With a scale a token, what remains of that token is noise.
void FirstChoices::widenLastBlocks(ArrayRef<Layer> layers, const Layer &head) {
  constexpr size_t kLayersForEach = 15;
  SmallVector<const Layer *> body;
  for (const Layer &layer : layers.take_front(&head - layers.begin()))
    if (isLinear(layer) && layer.anchor->getBlock() == head.anchor->getBlock())
      body.push_back(&layer);
  for (const Layer *layer :
       ArrayRef(body).take_back(body.size() / kLayersForEach))
    schemes[layer] = "W8A16";
}

/// The last hidden state of a language model has huge channels, and its logits
/// share an offset that hides the error which softmax sees. A head is a linear
/// layer that scores the rows of an embedding.
void FirstChoices::widenVocabularies(ArrayRef<Layer> layers,
                                     ArrayRef<Rule> rules) {
  StringRef scheme = chooseHeadScheme(layers.front().anchor->getContext(),
                                      rules.back(), mayMixSchemes);
  if (scheme.empty())
    return;
  llvm::MapVector<func::FuncOp, SmallVector<const Layer *>> embeddings;
  for (const Layer &layer : layers)
    if (auto function = layer.anchor->getParentOfType<func::FuncOp>();
        function && computes(layer, Computation::Lookup))
      embeddings[function].push_back(&layer);
  for (auto &[function, tables] : embeddings) {
    for (Value result : function.front().getTerminator()->getOperands()) {
      const Layer *head = findHead(result, producers);
      auto isRuled = [&](const Rule &rule) {
        return !rule.filter || rule.filter(*head);
      };
      auto isScored = [&](const Layer *table) {
        return countWeightRows(*table) == countWeightRows(*head);
      };
      if (!head || !scoresVocabulary(*head) ||
          llvm::none_of(tables, isScored) ||
          llvm::any_of(rules.drop_back(), isRuled))
        continue;
      schemes[head] = scheme;
      if (mayMixSchemes &&
          SchemeRegistry::normalize(rules.back().scheme) == kPerTokenScheme)
        widenLastBlocks(layers, *head);
      if (scheme != kFloatScheme)
        for (const Layer *table : tables)
          schemes[table] = scheme;
    }
  }
}

void FirstChoices::refine(const Layer &layer, LayerConfig &config) const {
  // In a row this short, even equal probabilities get four steps of 1/255.
  constexpr int64_t kShortRow = 64;
  SpecAttr spec = config.activation;
  if (!mayMixSchemes || !isMatmul(layer) || !spec || spec.getDynamic() ||
      spec.getStorage().getWidth() != 8)
    return;
  const LayerOperand &input = layer.operands.front();
  int64_t length =
      getCanonicalShape(getShape(input.get()), input.layout).back();
  if ((ShapedType::isStatic(length) && length <= kShortRow) ||
      !holdsProbabilities(input.get(), producers))
    return;
  MLIRContext *context = spec.getContext();
  config.activation = SpecAttr::get(
      context, IntegerType::get(context, 8, IntegerType::Unsigned), 0, 255,
      /*symmetric=*/false, Granularity::Token, /*dynamic=*/true, "minmax");
}

} // namespace mlir::qgraph
