//===- TunableLayers.cpp - The precisions that a layer may take -----------===//

#include "Evaluate/TunableLayers.h"
#include "Annotate/Decisions.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/Decision.h"
#include "Numerics/Grid.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

static DenseF32ArrayAttr getRange(const SharingGroup &group) {
  Range span = {0, 0};
  if (auto fixed = dyn_cast<FixedSpecAttr>(group.spec))
    span.include(Grid::get(fixed).getRange());
  for (AnnotateOp member : group.members)
    for (float end : member.getRange().value_or(ArrayRef<float>()))
      span.include(end);
  return span.low == span.high ? nullptr
                               : DenseF32ArrayAttr::get(group.spec.getContext(),
                                                        {span.low, span.high});
}

/// A view takes the spec of its readers, and the rest read floats.
static bool mayRoundOperands(const Layer &layer) {
  return !isView(layer) && !computes(layer, Computation::Clamp) &&
         !layer.getTraits().readsFloats && !hasFloatReason(layer.anchor);
}

/// A kernel's own rounding cannot run apart from it. That of attention loses
/// about as much as 10 bits with a scale for each row.
static Attribute findSimulatedSpec(Attribute spec) {
  if (!isLeftToKernel(spec))
    return spec;
  constexpr int64_t kMax = 511;
  MLIRContext *context = spec.getContext();
  return SpecAttr::get(context, IntegerType::get(context, 16), -kMax, kMax,
                       /*symmetric=*/true, Granularity::Token, /*dynamic=*/true,
                       "minmax");
}

void collectRoundings(ModuleOp module, Roundings &roundings) {
  Sites sites = resolveSites(module).value_or(Sites());
  auto groupOf = sites.mapMembers();
  for (const Layer &layer : findLayers(module)) {
    if (!mayRoundOperands(layer))
      continue;
    auto &[operands, scheme] = roundings[layer.name];
    scheme = getDefaultScheme(layer);
    operands.resize(layer.operands.size() -
                    (layer.find(OperandRole::Bias) != nullptr));
    for (auto [rounded, operand] : llvm::zip_first(operands, layer.operands)) {
      auto site = operand.get().getDefiningOp<AnnotateOp>();
      if (const SharingGroup *group = groupOf.lookup(site))
        rounded = {findSimulatedSpec(group->spec),
                   llvm::to_vector(site.getAxes()), getRange(*group)};
      else if (operand.role != OperandRole::Weight)
        rounded = {};
    }
  }
}

std::vector<TunableLayer> findTunableLayers(func::FuncOp function,
                                            ArrayRef<Layer> layers,
                                            const Roundings &roundings) {
  std::vector<TunableLayer> tunables;
  for (const Layer &layer : layers) {
    auto [operands, scheme] = roundings.lookup(layer.name);
    if (function->isAncestor(layer.anchor) &&
        llvm::any_of(operands, [](const RoundedOperand &operand) {
          return bool(operand.spec);
        }))
      tunables.push_back({&layer, {operands}, scheme});
  }
  return tunables;
}

DenseF32ArrayAttr withHeadroom(DenseF32ArrayAttr range, Attribute spec) {
  auto plain = dyn_cast_or_null<SpecAttr>(spec);
  if (!range || !plain || plain.getStorage().getWidth() != 16 ||
      std::max(-range[0], range[1]) > kMaskMagnitude)
    return range;
  return DenseF32ArrayAttr::get(range.getContext(),
                                {2 * range[0], 2 * range[1]});
}

void TunableLayer::addLevel(const LayerConfig &config) {
  RoundedOperands level = levels.front();
  for (auto [rounded, operand] : llvm::zip_first(level, layer->operands)) {
    SpecAttr spec =
        operand.role == OperandRole::Weight ? config.weight : config.activation;
    rounded.spec = spec;
    rounded.range = withHeadroom(rounded.range, spec);
    if (spec)
      rounded.axes = getScaleAxes(operand, spec);
  }
  levels.push_back(level);
}

} // namespace mlir::qgraph
