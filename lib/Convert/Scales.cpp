//===- Scales.cpp - Choosing scales and zero points -----------------------===//

#include "Convert/Scales.h"
#include "Dialect/Common.h"
#include "mlir/IR/Threading.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

FailureOr<AnnotatedConstant> readAnnotatedConstant(AnnotateOp op) {
  Value input = op.getInput();
  while (auto earlier = input.getDefiningOp<AnnotateOp>())
    input = earlier.getInput();
  std::optional<StridedConstant> constant = readConstant(input);
  if (!constant) {
    if (succeeded(
            verifyHasValues(op->getParentOfType<ModuleOp>(), "converting")))
      emitError(op.getLoc())
          << "cannot evaluate the constant at site '" << op.getSite() << "'";
    return failure();
  }
  AnnotatedConstant result;
  result.storedAxes = constant->getStoredAxes(op.getAxes());
  result.shape = pick(constant->shape, result.storedAxes);
  if (ShapedType::isDynamicShape(result.shape))
    return emitSiteError(op, "the constant at ") << "has no static shape";
  result.values = constant->gather<float>(result.storedAxes);
  result.scaleStrides = pick(
      getViewAlong(constant->shape, op.getAxes()).strides, result.storedAxes);
  if (!llvm::all_of(result.values, [](float x) { return std::isfinite(x); }))
    return emitSiteError(op, "the constant at ") << "holds NaN or an infinity";
  return result;
}

static void clipRanges(const AnnotatedConstant &constant, SpecAttr spec,
                       MutableArrayRef<Range> ranges) {
  std::vector<std::vector<float>> values(ranges.size());
  constant.forEach([&](float x, int64_t index) { values[index].push_back(x); });
  parallelFor(spec.getContext(), 0, ranges.size(), [&](size_t index) {
    ranges[index] =
        clipRange(values[index], {}, ranges[index], NumberFormat::get(spec));
  });
}

FailureOr<Parameters> chooseParameters(const SharingGroup &group) {
  if (auto fixed = dyn_cast<FixedSpecAttr>(group.spec)) {
    Parameters parameters{NumberFormat::get(fixed)};
    parameters.append(Grid::get(fixed));
    return parameters;
  }
  auto spec = cast<SpecAttr>(group.spec);
  Parameters parameters{NumberFormat::get(spec)};
  parameters.dynamic = spec.getDynamic();
  if (parameters.dynamic)
    return parameters;

  AnnotateOp first = group.members.front();
  constexpr Range kZero = {0, 0};
  std::vector<Range> ranges = {kZero};
  for (AnnotateOp op : group.members) {
    if (std::optional<ArrayRef<float>> range = op.getRange();
        range && op.getAxes().empty()) {
      ranges.front().include({range->front(), range->back()});
      continue;
    }
    if (group.implied.contains(op))
      continue;
    if (needsCalibration(op, group))
      return emitSiteError(op)
             << "has a static spec but no range; calibrate it with "
                "--quant-calibrate=\"calibration=SAMPLES\"";
    FailureOr<AnnotatedConstant> constant = readAnnotatedConstant(op);
    if (failed(constant))
      return failure();
    ranges.resize(ShapedType::getNumElements(pick(getShape(op), op.getAxes())),
                  kZero);
    constant->forEachRow([&](ArrayRef<float> values, int64_t index) {
      ranges[index].include(findExtremes(values).value_or(kZero));
    });
    if (clipsWeights(spec) && group.members.size() == 1)
      clipRanges(*constant, spec, ranges);
  }
  for (auto [low, high] : ranges) {
    Grid grid = Grid::choose(parameters.format, {low, high});
    LDBG("quant-convert") << "site '" << first.getSite() << "': the range ["
                          << low << ", " << high << "] gets the scale "
                          << grid.scale << " and the zero point "
                          << int64_t(grid.zeroPoint);
    if (!parameters.format.holdsScale(grid.scale))
      return emitSiteError(first) << "has the range [" << low << ", " << high
                                  << "], which is too wide for an f32 scale";
    parameters.append(grid);
  }
  return parameters;
}

int64_t countLevels(ArrayRef<float> range, const Parameters &parameters) {
  Grid grid = parameters.getGrid(0);
  return grid.quantize(range.back()) - grid.quantize(range.front()) + 1;
}

void warnOfLostLevels(const SharingGroup &group, const Parameters &parameters) {
  constexpr int64_t kFewLevels = 8;
  for (AnnotateOp op : group.members) {
    std::optional<ArrayRef<float>> range = op.getRange();
    if (group.members.size() > 1 && range && range->front() < range->back() &&
        countLevels(*range, parameters) < kFewLevels)
      emitWarning(op.getLoc()) << "site '" << op.getSite() << "' keeps only "
                               << countLevels(*range, parameters)
                               << " level(s) of the scale that it shares; "
                                  "consider keeping its reader float";
  }
}

FailureOr<int64_t> fitBias(AnnotateOp bias, float inputScale,
                           Parameters &weight) {
  constexpr double kMaxCode = 0x1p30;
  FailureOr<AnnotatedConstant> constant = readAnnotatedConstant(bias);
  if (failed(constant))
    return failure();
  int64_t widened = 0;
  bool valid = true;
  constant->forEach([&](float value, int64_t channel) {
    float &scale = weight.scales[channel];
    auto needed = static_cast<float>(
        std::max<double>(std::abs(value) / kMaxCode, kMinScale) / inputScale);
    // An all-zero channel loses nothing.
    widened += needed > scale && scale > kMinScale;
    scale = float(weight.format.roundScaleUp(std::max(scale, needed)));
    valid &= isValidScale(scale) && isValidScale(inputScale * scale);
  });
  if (!valid)
    return emitSiteError(bias, "no f32 scale lets ") << "fit int32";
  return widened;
}

Parameters deriveParameters(float inputScale, const Parameters &weight) {
  Parameters bias{NumberFormat::forStorage(32, /*isUnsigned=*/false),
                  weight.scales, std::vector<int32_t>(weight.scales.size())};
  for (float &scale : bias.scales)
    scale *= inputScale;
  return bias;
}

} // namespace mlir::qgraph
