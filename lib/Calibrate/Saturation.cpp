//===- Saturation.cpp - Narrows the input range of a table ----------------===//

#include "Calibrate/Saturation.h"
#include "Annotate/Sites.h"
#include "Layers/Functions.h"
#include "Layers/Kinds.h"
#include "Layers/Matching.h"

namespace mlir::qgraph {

/// Clipping moves no result by more than a quarter of a step.
static void narrow(AnnotateOp site, UnaryFunction &function, int64_t steps) {
  constexpr int kIntervals = 4096;
  ArrayRef<float> range = site.getRangeAttr();
  auto getInput = [&](int i) {
    return float(range[0] + (double(range[1]) - range[0]) * i / kIntervals);
  };
  std::vector<float> y;
  for (int i = 0; i <= kIntervals; ++i)
    y.push_back(function(getInput(i)));
  if (!llvm::all_of(y, [](float value) { return std::isfinite(value); }))
    return;
  auto [lowest, highest] = std::minmax_element(y.begin(), y.end());
  float tolerance = (*highest - *lowest) / float(4 * steps);
  auto findEdge = [&](int end, int direction, int limit) {
    float low = y[end], high = y[end];
    for (; end != limit; end += direction) {
      low = std::min(low, y[end + direction]);
      high = std::max(high, y[end + direction]);
      if (high - low >= tolerance)
        break;
    }
    return end;
  };
  int first = findEdge(0, 1, kIntervals);
  int last = findEdge(kIntervals, -1, first);
  // A sliver is not worth the clipping.
  if (last - first < kIntervals - kIntervals / 32)
    site.setRange(ArrayRef({getInput(first), getInput(last)}));
}

void narrowFunctionInputs(ModuleOp module) {
  DenseMap<Operation *, SpecAttr> unshared;
  Sites sites = resolveSites(module).value_or(Sites());
  for (const SharingGroup &group : sites.groups)
    if (group.members.size() == group.implied.size() + 1)
      for (AnnotateOp op : group.members)
        unshared[op] = dyn_cast<SpecAttr>(group.spec);

  for (const Layer &layer : findLayers(module)) {
    if (!isFunction(layer))
      continue;
    auto site = layer.operands.front().get().getDefiningOp<AnnotateOp>();
    SpecAttr spec = unshared.lookup(site);
    if (!spec || !site.getRange() ||
        llvm::any_of(site->getUses(), [&](OpOperand &use) {
          return readsElements(use) &&
                 !llvm::is_contained(layer.ops, use.getOwner());
        }))
      continue;
    // A wider reader of the result resolves more of the flat ends.
    int64_t steps = spec.getMax() - spec.getMin();
    for (Operation *user : layer.result.getUsers())
      if (auto output = dyn_cast<AnnotateOp>(user))
        if (auto wide = dyn_cast<SpecAttr>(output.getSpec()))
          steps = std::max(steps, wide.getMax() - wide.getMin());
    if (std::optional<UnaryFunction> function = UnaryFunction::get(layer))
      narrow(site, *function, steps);
  }
}

} // namespace mlir::qgraph
