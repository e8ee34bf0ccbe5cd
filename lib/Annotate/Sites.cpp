//===- Sites.cpp - Resolving shared and derived specs ---------------------===//

#include "Annotate/Sites.h"
#include "Analysis/Constants.h"
#include "Annotate/Suggestion.h"
#include "Dialect/Common.h"
#include "qgraph/Kind.h"
#include "llvm/ADT/IntEqClasses.h"

namespace mlir::qgraph {

InFlightDiagnostic emitSiteError(AnnotateOp op, StringRef prefix) {
  return emitError(op.getLoc()) << prefix << "site '" << op.getSite() << "' ";
}

static bool isStatic(Attribute spec) {
  auto plain = dyn_cast<SpecAttr>(spec);
  return !plain || !plain.getDynamic();
}

bool hasGroups(Attribute spec) {
  auto plain = dyn_cast_or_null<SpecAttr>(spec);
  return plain && plain.getGranularity() == Granularity::Group;
}

bool isLeftToKernel(Attribute spec) {
  auto plain = dyn_cast_or_null<SpecAttr>(spec);
  return plain && plain.getGranularity() == Granularity::Kernel;
}

bool needsCalibration(AnnotateOp op, const SharingGroup &group) {
  return isa<SpecAttr>(group.spec) && isStatic(group.spec) &&
         !group.implied.contains(op) && !isConstant(op.getInput());
}

static void findImpliedMembers(SharingGroup &group) {
  for (AnnotateOp op : group.members) {
    auto shared = dyn_cast<SharedSpecAttr>(op.getSpec());
    if (!shared || isConstant(op.getInput()))
      continue;
    Value value = op.getInput();
    while (OpOperand *source = getOnlyUse(value)
                                   ? getRearranged(value.getDefiningOp())
                                   : nullptr)
      value = source->get();
    auto source = value.getDefiningOp<AnnotateOp>();
    if (source && value != op.getInput() && getOnlyUse(value) &&
        isa<SpecAttr>(source.getSpec()) &&
        llvm::is_contained(shared.getSites(), source.getSiteAttr()))
      group.implied.insert(source);
  }
}

static LogicalResult chooseSpec(SharingGroup &group) {
  AnnotateOp chosen;
  for (AnnotateOp op : group.members) {
    if (isa<SharedSpecAttr>(op.getSpec()))
      continue;
    if (chosen && chosen.getSpec() != op.getSpec()) {
      InFlightDiagnostic error = emitSiteError(op);
      error << "has " << op.getSpec() << ", but shares its scale with '"
            << chosen.getSite() << "'";
      error.attachNote(chosen.getLoc()) << "which has " << chosen.getSpec();
      return error;
    }
    chosen = op;
  }
  if (!chosen)
    return emitSiteError(group.members.front())
           << "is in a sharing group with no plain or fixed spec";
  group.spec = chosen.getSpec();
  if (group.members.size() > 1 &&
      (!isStatic(group.spec) || !chosen.getAxes().empty() ||
       hasGroups(group.spec)))
    return emitSiteError(chosen)
           << "is shared, so its spec must be static and per-tensor";
  if (!chosen.getAxes().empty() && needsCalibration(chosen, group))
    return emitSiteError(chosen)
           << "has a static per-channel spec, which only a constant can have";
  return success();
}

static int64_t countScales(AnnotateOp op) {
  SmallVector<int64_t> sizes = pick(getShape(op), op.getAxes());
  return ShapedType::isDynamicShape(sizes) ? -1
                                           : ShapedType::getNumElements(sizes);
}

static LogicalResult checkDerived(DerivedSite site, const Sites &sites) {
  const SharingGroup &input = sites.groups[site.input];
  const SharingGroup &weight = sites.groups[site.weight];
  AnnotateOp inputOp = input.members.front();
  if (!isConstant(site.op.getInput()))
    return emitSiteError(site.op) << "is derived, so it must be a constant";
  if (!isStatic(input.spec) || !isStatic(weight.spec) ||
      !inputOp.getAxes().empty() || hasGroups(input.spec) ||
      hasGroups(weight.spec))
    return emitSiteError(site.op) << "must derive from a static per-tensor "
                                     "input and a static weight";
  int64_t expected = countScales(weight.members.front());
  if (countScales(site.op) != expected)
    return emitSiteError(site.op) << "has " << countScales(site.op)
                                  << " scales, but its weight has " << expected;
  return success();
}

/// Site names are local to `scope`.
static LogicalResult resolveScope(ArrayRef<AnnotateOp> scope, Sites &sites) {
  DenseMap<StringAttr, unsigned> indices;
  for (AnnotateOp op : scope) {
    auto [first, isNew] = indices.try_emplace(op.getSiteAttr(), indices.size());
    if (isNew)
      continue;
    InFlightDiagnostic error = emitSiteError(op);
    error << "is defined twice";
    error.attachNote(scope[first->second]->getLoc()) << "first defined here";
    return error;
  }
  auto takesScale = [](AnnotateOp op) {
    return !isa<DerivedSpecAttr, KeepFloatAttr>(op.getSpec());
  };
  auto find = [&](AnnotateOp op, StringAttr name) -> FailureOr<unsigned> {
    auto found = indices.find(name);
    if (found == indices.end())
      return emitSiteError(op)
             << "refers to unknown site '" << name.getValue() << "'"
             << suggest(name.getValue(),
                        llvm::map_range(scope, [](AnnotateOp other) {
                          return other.getSite();
                        }));
    if (!takesScale(scope[found->second]))
      return emitSiteError(op)
             << "refers to '" << name.getValue()
             << (isa<KeepFloatAttr>(AnnotateOp(scope[found->second]).getSpec())
                     ? "', which is kept float; keep this site float too"
                     : "', which is derived");
    return found->second;
  };

  llvm::IntEqClasses classes(scope.size());
  for (AnnotateOp op : scope) {
    auto shared = dyn_cast<SharedSpecAttr>(op.getSpec());
    for (StringAttr site :
         shared ? shared.getSites() : ArrayRef<StringAttr>()) {
      FailureOr<unsigned> other = find(op, site);
      if (failed(other))
        return failure();
      classes.join(indices[op.getSiteAttr()], *other);
    }
  }
  classes.compress();

  size_t firstGroup = sites.groups.size();
  DenseMap<unsigned, size_t> groupOfClass;
  for (auto [index, op] : llvm::enumerate(scope)) {
    if (!takesScale(op))
      continue;
    auto [group, isNew] =
        groupOfClass.try_emplace(classes[index], sites.groups.size());
    if (isNew)
      sites.groups.emplace_back();
    sites.groups[group->second].members.push_back(op);
  }
  for (SharingGroup &group : llvm::drop_begin(sites.groups, firstGroup)) {
    if (failed(chooseSpec(group)))
      return failure();
    findImpliedMembers(group);
  }

  for (AnnotateOp op : scope) {
    auto derived = dyn_cast<DerivedSpecAttr>(op.getSpec());
    if (!derived)
      continue;
    FailureOr<unsigned> input = find(op, derived.getInput());
    FailureOr<unsigned> weight = find(op, derived.getWeight());
    if (failed(input) || failed(weight))
      return failure();
    sites.derived.push_back(
        {op, groupOfClass[classes[*input]], groupOfClass[classes[*weight]]});
    if (failed(checkDerived(sites.derived.back(), sites)))
      return failure();
  }
  return success();
}

FailureOr<Sites> resolveSites(ModuleOp module) {
  llvm::MapVector<Operation *, SmallVector<AnnotateOp>> scopes;
  module.walk([&](AnnotateOp op) {
    scopes[op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()].push_back(
        op);
  });
  Sites sites;
  for (auto &[scope, annotations] : scopes)
    if (failed(resolveScope(annotations, sites)))
      return failure();
  return sites;
}

FailureOr<SmallVector<AnnotateOp>> findSitesToCalibrate(ModuleOp module) {
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites))
    return failure();
  SmallVector<AnnotateOp> found;
  for (const SharingGroup &group : sites->groups)
    for (AnnotateOp op : group.members)
      if (needsCalibration(op, group))
        found.push_back(op);
  return found;
}

LogicalResult verifyDerivedSites(ModuleOp module, const Sites &sites) {
  if (sites.derived.empty())
    return success();
  auto groupOf = sites.mapMembers();
  auto getGroup = [&](const LayerOperand &operand) {
    return groupOf.lookup(getViewRoot(operand.get()).getDefiningOp());
  };
  std::vector<Layer> layers = findLayers(module);
  DenseMap<const SharingGroup *, const Layer *> readerOf;
  DenseMap<Operation *, SmallVector<const Layer *, 1>> biasedBy;
  for (const Layer &layer : llvm::make_filter_range(layers, isProduct)) {
    readerOf[getGroup(layer.operands[0])] = &layer;
    readerOf[getGroup(layer.operands[1])] = &layer;
    if (const LayerOperand *bias = layer.find(OperandRole::Bias))
      biasedBy[getViewRoot(bias->get()).getDefiningOp()].push_back(&layer);
  }

  for (DerivedSite site : sites.derived) {
    auto spec = cast<DerivedSpecAttr>(site.op.getSpec());
    auto check = [&](const Layer &layer, const LayerOperand &operand,
                     size_t group, StringAttr name) -> LogicalResult {
      const SharingGroup *named = &sites.groups[group],
                         *own = getGroup(operand);
      const Layer *other = readerOf.lookup(named);
      // A site that no product reads may lie further up, before a pool or so.
      if (named == own || (!own && !other))
        return success();
      InFlightDiagnostic error = emitSiteError(site.op);
      error << "derives from '" << name.getValue() << "', which is not the "
            << (operand.role == OperandRole::Weight ? "weight" : "input")
            << " of '" << layer.name << "'";
      if (other)
        error.attachNote(other->anchor->getLoc())
            << "'" << other->name << "' reads that site";
      return error;
    };
    for (const Layer *layer : biasedBy.lookup(site.op))
      if (failed(
              check(*layer, layer->operands[0], site.input, spec.getInput())) ||
          failed(
              check(*layer, layer->operands[1], site.weight, spec.getWeight())))
        return failure();
  }
  return success();
}

} // namespace mlir::qgraph
