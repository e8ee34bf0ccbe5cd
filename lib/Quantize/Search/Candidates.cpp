//===- Candidates.cpp - The wider schemes that a layer may take -----------===//

#include "Quantize/Search/Candidates.h"
#include "Analysis/Views.h"
#include "Annotate/Constraints.h"
#include "Annotate/Sites.h"
#include "Numerics/NumberFormat.h"
#include "qgraph/Kind.h"
#include "qgraph/Target.h"

namespace mlir::qgraph {

static SpecAttr getDefaultWeights(MLIRContext *context,
                                  const Quantizer &quantizer) {
  return getLinearConfig(context, quantizer.getScheme(), quantizer.getOptions())
      .weight;
}

bool hasFewBits(MLIRContext *context, const Quantizer &quantizer) {
  SpecAttr weights = getDefaultWeights(context, quantizer);
  return weights && NumberFormat::get(weights).isLowBit();
}

/// The wider forms of the default scheme that lie above `current`. A layer may
/// start above the default, as a head does, or one with a scale a token.
static SmallVector<StringRef> findWiderSchemes(const SchemeRegistry &registry,
                                               StringRef defaultScheme,
                                               StringRef current) {
  SmallVector<StringRef> wider = registry.getWiderForms(defaultScheme);
  if (current != registry.normalize(defaultScheme))
    wider.erase(wider.begin(),
                std::min(llvm::find(wider, current) + 1, wider.end()));
  return wider;
}

/// How many multiply-adds take as long as the layer does.
static double estimateDuration(const Layer &layer, const Work &work) {
  // Storing a result takes as long as many multiply-adds, which is most of the
  // time of a depthwise layer.
  constexpr double kPerResult = 32;
  // So does loading a weight. This also keeps a large table in 8 bits.
  constexpr double kPerWeight = 16;
  double operations = work.countOperations(layer);
  if (isProduct(layer))
    operations += kPerResult * work.countElements(layer.result);
  return std::max(operations, kPerWeight * work.countWeights(layer));
}

std::vector<Candidates> addWiderLevels(MutableArrayRef<TunableLayer> tunables,
                                       const Quantizer &quantizer,
                                       const Work &work) {
  std::vector<Candidates> candidates;
  MLIRContext *context = tunables.front().layer->anchor->getContext();
  const auto &registry = getRegistry<SchemeRegistry>(context);
  TargetConstraints target = quantizer.getConstraints();
  SchemeOptions options = constrain(quantizer.getOptions(), target);
  // Packed weights are for runs that take as long as reading them.
  bool costsBits = hasGroups(getDefaultWeights(context, quantizer));

  DenseMap<Value, size_t> firstReaders;
  for (auto [index, tunable] : llvm::enumerate(tunables)) {
    const Layer &layer = *tunable.layer;
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    Candidates &own = candidates.emplace_back();
    own.schemes = {tunable.scheme};
    if (tunable.isFree() && weight && (costsBits || isProduct(layer))) {
      for (StringRef name :
           findWiderSchemes(registry, quantizer.getScheme(), tunable.scheme)) {
        const Scheme *scheme = registry.lookup(name, layer.kind);
        if (!scheme || !allowsScheme(registry, target, name))
          continue;
        tunable.addLevel(
            constrain(scheme->getConfig(context, options), layer, target));
        own.schemes.emplace_back(name);
      }
    }
    if (tunable.isFree() && allowsScheme(registry, target, kFloatScheme))
      own.schemes.emplace_back(kFloatScheme);

    own.leader = index;
    if (weight && tunable.isFree() &&
        hasGroups(tunable.levels.front().back().spec)) {
      Value matrix = getViewRoot(weight->get());
      size_t first = firstReaders.try_emplace(matrix, index).first->second;
      if (candidates[first].schemes == own.schemes)
        own.leader = first;
    }

    for (StringRef name : own.schemes) {
      const SchemeTraits &traits = registry.getTraits(name);
      own.costs.push_back(costsBits
                              ? traits.weightBits * work.countWeights(layer)
                              : traits.time * estimateDuration(layer, work));
    }
  }
  return candidates;
}

} // namespace mlir::qgraph
