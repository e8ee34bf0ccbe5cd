//===- Ladders.cpp - The wider schemes that a layer may take --------------===//

#include "Quantize/Search/Ladders.h"
#include "Analysis/Views.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "qgraph/Kind.h"
#include "qgraph/Target.h"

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
} // namespace

static const Rung &findRung(StringRef scheme) {
  const Rung *rung =
      llvm::find_if(kRungs, [&](const Rung &r) { return r.scheme == scheme; });
  return rung == std::end(kRungs) ? kOtherRung : *rung;
}

static SpecAttr getLinearWeights(MLIRContext *context,
                                 const Quantizer &quantizer) {
  const Scheme *linear = getRegistry<SchemeRegistry>(context).lookup(
      quantizer.getScheme(), "linear");
  return linear ? linear->getConfig(context, quantizer.getOptions()).weight
                : nullptr;
}

bool hasFewBits(MLIRContext *context, const Quantizer &quantizer) {
  SpecAttr weights = getLinearWeights(context, quantizer);
  return weights && weights.getMax() - weights.getMin() < INT8_MAX;
}

/// A layer may start above the default, as a head or with a scale a token.
static ArrayRef<StringLiteral> findWiderSchemes(const Rung &base,
                                                StringRef own) {
  ArrayRef<StringLiteral> wider = base.wider;
  if (own == base.scheme)
    return wider;
  const StringLiteral *place = llvm::find(wider, own);
  return {std::min(place + 1, wider.end()), wider.end()};
}

std::vector<Ladder> addWiderLevels(MutableArrayRef<Switch> switches,
                                   const Quantizer &quantizer,
                                   const Work &work) {
  std::vector<Ladder> ladders;
  if (switches.empty())
    return ladders;
  MLIRContext *context = switches.front().layer->anchor->getContext();
  const auto &registry = getRegistry<SchemeRegistry>(context);
  const Rung &base = findRung(SchemeRegistry::normalize(quantizer.getScheme()));
  // Packed weights are for runs that take as long as reading them.
  bool costsBits = hasGroups(getLinearWeights(context, quantizer));

  DenseMap<Value, size_t> firstReaders;
  for (auto [index, each] : llvm::enumerate(switches)) {
    const Layer &layer = *each.layer;
    const LayerOperand *weight = layer.find(OperandRole::Weight);
    Ladder &ladder = ladders.emplace_back();
    ladder.schemes = {findRung(each.scheme).scheme};
    if (quantizer.getConstraints().runsEveryScheme && each.isFree() && weight &&
        (costsBits || isProduct(layer))) {
      for (StringRef name : findWiderSchemes(base, each.scheme)) {
        if (const Scheme *scheme = registry.lookup(name, layer.kind)) {
          each.addLevel(scheme->getConfig(context, quantizer.getOptions()));
          ladder.schemes.push_back(name);
        }
      }
    }
    ladder.schemes.push_back(kFloatScheme);
    ladder.leader = index;
    if (weight && each.isFree() && hasGroups(each.levels.front().back().spec))
      if (size_t first =
              firstReaders.try_emplace(getViewRoot(weight->get()), index)
                  .first->second;
          ladders[first].schemes == ladder.schemes)
        ladder.leader = first;
    // Storing a result takes as long as many multiply-adds, which is most of
    // the time of a depthwise layer.
    constexpr double kPerResult = 32;
    // So does loading a weight. This also keeps a large table in 8 bits.
    constexpr double kPerWeight = 16;
    double weights = work.countWeights(layer);
    double operations =
        work.countOperations(layer) +
        (isProduct(layer) ? kPerResult * work.countElements(layer.result) : 0);
    for (StringRef name : ladder.schemes)
      ladder.costs.push_back(
          costsBits ? findRung(name).bits * weights
                    : findRung(name).time *
                          std::max(operations, kPerWeight * weights));
  }
  return ladders;
}

} // namespace mlir::qgraph
