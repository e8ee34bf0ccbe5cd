//===- Constraints.cpp - Specs that fit a target --------------------------===//

#include "Annotate/Constraints.h"
#include "Analysis/Constants.h"
#include "Dialect/QGraph/Decision.h"
#include "Numerics/NumberFormat.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

bool allowsScheme(const SchemeRegistry &schemes,
                  const TargetConstraints &constraints, StringRef quantType) {
  return constraints.runsEveryScheme ||
         llvm::any_of(constraints.otherSchemes, [&](StringRef other) {
           return schemes.normalize(other) == quantType;
         });
}

SchemeOptions constrain(SchemeOptions options,
                        const TargetConstraints &constraints) {
  options.symmetricActivations |= constraints.symmetric;
  if (constraints.symmetric && !constraints.sparesPackedWeights)
    options.symmetricWeights = true;
  options.perChannel &= !constraints.perTensorWeights;
  return options;
}

static SpecAttr constrainScale(SpecAttr spec,
                               const TargetConstraints &constraints,
                               Rounding rounding) {
  if (!spec || spec.getDynamic() || spec.getGranularity() == Granularity::Group)
    return spec;
  return SpecAttr::get(
      spec.getContext(), spec.getStorage(), spec.getMin(), spec.getMax(),
      spec.getSymmetric() || constraints.symmetric,
      constraints.perTensorWeights ? Granularity::Tensor
                                   : spec.getGranularity(),
      /*dynamic=*/false, spec.getObserver(),
      spec.getPowerOfTwo() || constraints.powerOfTwoScales,
      rounding == Rounding::Even ? spec.getRounding() : rounding,
      /*group_size=*/0);
}

SpecAttr constrain(SpecAttr spec, const TargetConstraints &constraints) {
  return constrainScale(spec, constraints, constraints.rounding);
}

LayerConfig constrain(LayerConfig config, const Layer &layer,
                      const TargetConstraints &constraints) {
  config.activation = constrain(config.activation, constraints);
  // Weights are rounded at compile time, so the target's rule is not theirs.
  bool hasWeight = layer.find(OperandRole::Weight);
  config.weight =
      constrainScale(config.weight, constraints,
                     hasWeight ? Rounding::Even : constraints.rounding);
  if (auto result = dyn_cast_or_null<SpecAttr>(config.result))
    config.result = constrain(result, constraints);
  config.deriveBias |= isFixedPoint(constraints.rounding) &&
                       config.activation && !config.activation.getDynamic();
  config.shareInputs |= constraints.equalAddScales;
  return config;
}

/// What the group's spec lacks, or nothing.
static StringRef findViolation(const SharingGroup &group,
                               const TargetConstraints &constraints) {
  AnnotateOp first = group.members.front();
  if (auto fixed = dyn_cast<FixedSpecAttr>(group.spec)) {
    if (constraints.powerOfTwoScales &&
        fixed.getScale().getValue().getExactLog2() == INT_MIN)
      return "a power-of-two scale";
    int64_t middle = NumberFormat::get(fixed).getMiddleCode();
    return constraints.symmetric && fixed.getZeroPoint() != middle
               ? "a symmetric spec"
               : "";
  }
  auto spec = cast<SpecAttr>(group.spec);
  if (constraints.powerOfTwoScales && !spec.getPowerOfTwo())
    return "a power-of-two scale";
  bool isSpared = constraints.sparesPackedWeights &&
                  spec.getGranularity() == Granularity::Group;
  if (constraints.symmetric && !spec.getSymmetric() && !isSpared)
    return "a symmetric spec";
  if (isConstant(first.getInput()))
    return constraints.perTensorWeights && !first.getAxes().empty()
               ? "one scale a tensor"
               : "";
  return constraints.rounding != Rounding::Even &&
                 spec.getRounding() != constraints.rounding
             ? "its own rounding"
             : "";
}

LogicalResult verifyConstraints(ModuleOp module, const Sites &sites,
                                const TargetConstraints &constraints) {
  bool obeyed = true;
  for (const SharingGroup &group : sites.groups) {
    AnnotateOp first = group.members.front();
    if (StringRef need = findViolation(group, constraints); !need.empty()) {
      emitSiteError(first) << "has " << group.spec << ", but the target needs "
                           << need;
      obeyed = false;
    }
  }
  if (!constraints.equalAddScales)
    return success(obeyed);
  auto groupOf = sites.mapMembers();
  for (const Layer &layer : findLayers(module)) {
    auto groups =
        llvm::map_range(layer.operands, [&](const LayerOperand &operand) {
          return groupOf.lookup(operand.get().getDefiningOp());
        });
    if (computes(layer, Computation::Sum) && !hasFloatReason(layer.anchor) &&
        !llvm::all_equal(groups)) {
      emitError(layer.anchor->getLoc())
          << "the target needs one scale on both inputs of '" << layer.name
          << "'";
      obeyed = false;
    }
  }
  return success(obeyed);
}

} // namespace mlir::qgraph
