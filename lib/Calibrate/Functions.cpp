//===- Functions.cpp - Fits the scales around a function to its shape -----===//

#include "Layers/Functions.h"
#include "Analysis/Queries.h"
#include "Annotate/Sites.h"
#include "Calibrate/Calibrate.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/Decision.h"
#include "Numerics/NumberFormat.h"
#include "qgraph/Kind.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

namespace {
/// A function at evenly spaced inputs, from `low` to `high`.
struct Curve {
  Curve(UnaryFunction &function, double low, double high, int intervals)
      : low(low), step((high - low) / intervals) {
    for (int i = 0; i <= intervals; ++i)
      y.push_back(function(getInput(i)));
    lowest = *llvm::min_element(y);
    highest = *llvm::max_element(y);
  }

  float getInput(int i) const { return float(low + step * i); }
  bool isFinite() const {
    return llvm::all_of(y, [](float value) { return std::isfinite(value); });
  }

  double low, step;
  std::vector<float> y;
  float lowest, highest;
};
} // namespace

constexpr int kIntervals = 4096;

/// Cuts the flat ends of `curve` from the site's range, so that clipping there
/// moves no result by more than a quarter of a step.
static void narrow(AnnotateOp site, const Curve &curve, int64_t steps) {
  float tolerance = (curve.highest - curve.lowest) / float(4 * steps);
  auto findEdge = [&](int end, int direction, int limit) {
    float low = curve.y[end], high = low;
    for (; end != limit; end += direction) {
      low = std::min(low, curve.y[end + direction]);
      high = std::max(high, curve.y[end + direction]);
      if (high - low >= tolerance)
        break;
    }
    return end;
  };
  int first = findEdge(0, 1, kIntervals);
  int last = findEdge(kIntervals, -1, first);
  // Gaining less than 1/32 of the range is not worth any clipping.
  if (last - first >= kIntervals - kIntervals / 32)
    return;
  LDBG("quant-calibrate") << "site '" << site.getSite()
                          << "': its function is flat outside ["
                          << curve.getInput(first) << ", "
                          << curve.getInput(last) << "]";
  setCalibratedRange(site, {curve.getInput(first), curve.getInput(last)});
}

static void fitFixedScale(AnnotateOp site, const Curve &curve) {
  auto spec = cast<FixedSpecAttr>(site.getSpec());
  double scale = spec.getScale().getValueAsDouble();
  // A scale that was edited by hand stands.
  double span = std::ldexp(scale, int(spec.getStorage().getWidth()));
  if (span != 1 && span != 2)
    return;
  auto getShare = [&](double value, int64_t code) {
    int64_t room = std::abs(code - spec.getZeroPoint());
    return room == 0 ? 0 : value / (scale * double(room + 1));
  };
  double share = std::max(getShare(curve.highest, spec.getMax()),
                          getShare(-curve.lowest, spec.getMin()));
  // Twice the range seen stays free, for other inputs.
  int exponent = share > 1.01 ? int(std::ceil(std::log2(share)))
                 : share > 0 ? std::min(int(std::ceil(std::log2(share))) + 1, 0)
                             : 0;
  auto fitted = static_cast<float>(
      std::max<double>(std::ldexp(scale, exponent), kMinScale));
  if (exponent == 0 || !isValidScale(fitted))
    return;
  LDBG("quant-calibrate") << "site '" << site.getSite() << "': the fixed scale "
                          << scale << " becomes " << fitted;
  site.setSpecAttr(FixedSpecAttr::get(
      site.getContext(), spec.getStorage(), spec.getMin(), spec.getMax(),
      Builder(site).getF32FloatAttr(fitted), spec.getZeroPoint()));
}

/// Whether one step of the input can move the result by much of its range.
static bool isTooSteep(UnaryFunction &function, ArrayRef<float> range,
                       int64_t steps) {
  constexpr float kMaxJump = 1.0F / 16;
  Curve codes(function, std::min(range[0], 0.0F), std::max(range[1], 0.0F),
              int(steps));
  float limit = kMaxJump * (codes.highest - codes.lowest);
  return !codes.isFinite() ||
         llvm::adjacent_find(codes.y, [&](float a, float b) {
           return std::abs(a - b) > limit;
         }) != codes.y.end();
}

static void fit(const Layer &layer, const SharingGroup &group,
                UnaryFunction &function) {
  auto input = layer.operands.front().get().getDefiningOp<AnnotateOp>();
  auto spec = cast<SpecAttr>(group.spec);
  Curve curve(function, input.getRangeAttr()[0], input.getRangeAttr()[1],
              kIntervals);
  int64_t inputSteps = NumberFormat::get(spec).countSteps(), steps = inputSteps;
  for (Operation *user : layer.result.getUsers()) {
    auto output = dyn_cast<AnnotateOp>(user);
    if (!output)
      continue;
    // A wider reader of the result resolves more of the flat ends.
    if (auto plain = dyn_cast<SpecAttr>(output.getSpec()))
      steps = std::max(steps, NumberFormat::get(plain).countSteps());
    if (isa<FixedSpecAttr>(output.getSpec()) && curve.isFinite())
      fitFixedScale(output, curve);
  }

  bool isPrivate = group.members.size() == group.implied.size() + 1 &&
                   llvm::all_of(input->getUses(), [&](OpOperand &use) {
                     return !readsElements(use) ||
                            llvm::is_contained(layer.ops, use.getOwner());
                   });
  if (isPrivate && curve.isFinite() && !hasManualRange(input))
    narrow(input, curve, steps);
  if (!layer.getTraits().mayBeSteep ||
      !isTooSteep(function, input.getRangeAttr(), inputSteps))
    return;
  StringRef reason = "it is too steep for the steps of its input";
  if (!isPrivate) {
    emitWarning(layer.anchor->getLoc())
        << "layer '" << layer.name << "' loses accuracy: " << reason
        << "; consider keeping it float";
    return;
  }
  for (AnnotateOp member : group.members)
    member.setSpecAttr(KeepFloatAttr::get(member.getContext()));
  setFloatReason(layer.anchor, reason);
}

void fitFunctions(ModuleOp module) {
  Sites sites = resolveSites(module).value_or(Sites());
  auto groupOf = sites.mapMembers();

  for (const Layer &layer : findLayers(module)) {
    if (!computes(layer, Computation::Function))
      continue;
    auto input = layer.operands.front().get().getDefiningOp<AnnotateOp>();
    const SharingGroup *group = groupOf.lookup(input);
    // Sites that were placed by hand stay as they are.
    if (!group || !input.getRange() || !isa<SpecAttr>(group->spec) ||
        !layer.anchor->hasAttr(kDecisionAttr))
      continue;
    if (std::optional<UnaryFunction> function = UnaryFunction::get(layer))
      fit(layer, *group, *function);
  }
}

} // namespace mlir::qgraph
