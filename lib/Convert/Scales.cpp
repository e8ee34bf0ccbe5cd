//===- Scales.cpp - Choosing scales and zero points -----------------------===//

#include "Convert/Scales.h"
#include "Dialect/Common.h"
#include "Numerics/Grid.h"
#include "mlir/IR/Threading.h"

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
    return emitError(op.getLoc()) << "the constant at site '" << op.getSite()
                                  << "' has no static shape";
  result.values = constant->gather<float>(result.storedAxes);
  result.scaleStrides = pick(
      getViewAlong(constant->shape, op.getAxes()).strides, result.storedAxes);
  if (!llvm::all_of(result.values, [](float x) { return std::isfinite(x); }))
    return emitError(op.getLoc()) << "the constant at site '" << op.getSite()
                                  << "' holds NaN or an infinity";
  return result;
}

template <typename SpecT>
static Parameters getStorage(SpecT spec) {
  return {spec.getStorage().getWidth(),
          spec.getStorage().isUnsigned(),
          spec.getMin(),
          spec.getMax(),
          {},
          {}};
}

/// The least scale at or above `scale` that the parameters allow.
static float allowScale(const Parameters &parameters, float scale) {
  if (!parameters.powerOfTwo || !std::isfinite(scale))
    return scale;
  float below = std::ldexp(1.0F, std::ilogb(scale));
  return below == scale ? scale : 2 * below;
}

/// The equations are in the description of #qgraph.spec.
static void appendParameters(Parameters &parameters, bool symmetric, float low,
                             float high) {
  auto min = static_cast<float>(parameters.min);
  auto max = static_cast<float>(parameters.max);
  float scale = symmetric ? std::max(-low, high) / ((max - min) / 2)
                          : (high - low) / (max - min);
  scale = allowScale(parameters, std::max(scale, kMinScale));
  float zeroPoint = 0;
  if (!symmetric)
    zeroPoint = std::clamp(min - std::nearbyint(low / scale), min, max);
  else if (parameters.isUnsigned)
    zeroPoint = std::floor((min + max + 1) / 2);
  parameters.scales.push_back(scale);
  parameters.zeroPoints.push_back(static_cast<int32_t>(zeroPoint));
}

Grid Parameters::getGrid(size_t index) const {
  return {scales[index], float(zeroPoints[index]), float(min), float(max)};
}

static void clipRanges(const AnnotatedConstant &constant, SpecAttr spec,
                       const Parameters &storage,
                       MutableArrayRef<Span> ranges) {
  std::vector<std::vector<float>> values(ranges.size());
  constant.forEach([&](float x, int64_t index) { values[index].push_back(x); });
  parallelFor(spec.getContext(), 0, ranges.size(), [&](size_t index) {
    ranges[index] = clipSpan(
        values[index], {}, ranges[index], spec.getSymmetric(), [&](Span span) {
          Parameters tried = storage;
          appendParameters(tried, spec.getSymmetric(), span.low, span.high);
          return tried.getGrid(0);
        });
  });
}

FailureOr<Parameters> chooseParameters(const SharingGroup &group) {
  if (auto fixed = dyn_cast<FixedSpecAttr>(group.spec)) {
    Parameters parameters = getStorage(fixed);
    parameters.scales = {float(fixed.getScale().getValueAsDouble())};
    parameters.zeroPoints = {int32_t(fixed.getZeroPoint())};
    return parameters;
  }
  auto spec = cast<SpecAttr>(group.spec);
  Parameters parameters = getStorage(spec);
  parameters.dynamic = spec.getDynamic();
  parameters.powerOfTwo = spec.getPowerOfTwo();
  parameters.rounding = spec.getRounding();
  if (parameters.dynamic)
    return parameters;

  // Every range includes 0, so that padding is exact.
  AnnotateOp first = group.members.front();
  std::vector<Span> ranges(1);
  for (AnnotateOp op : group.members) {
    if (std::optional<ArrayRef<float>> range = op.getRange();
        range && op.getAxes().empty()) {
      ranges.front().include(range->front());
      ranges.front().include(range->back());
      continue;
    }
    if (group.implied.contains(op))
      continue;
    if (needsCalibration(op, group))
      return emitError(op.getLoc())
             << "site '" << op.getSite()
             << "' has a static spec but no range; calibrate it with "
                "--quant-calibrate=\"calibration=SAMPLES\"";
    FailureOr<AnnotatedConstant> constant = readAnnotatedConstant(op);
    if (failed(constant))
      return failure();
    ranges.resize(ShapedType::getNumElements(pick(getShape(op), op.getAxes())));
    constant->forEachRow([&](ArrayRef<float> values, int64_t index) {
      ranges[index].include(values);
    });
    if (clipsWeights(spec) && group.members.size() == 1)
      clipRanges(*constant, spec, parameters, ranges);
  }
  for (auto [low, high] : ranges) {
    appendParameters(parameters, spec.getSymmetric(), low, high);
    if (!isValidScale(parameters.scales.back()))
      return emitError(first.getLoc())
             << "site '" << first.getSite() << "' has the range [" << low
             << ", " << high << "], which is too wide for an f32 scale";
  }
  return parameters;
}

int64_t countLevels(ArrayRef<float> range, const Parameters &parameters) {
  auto encode = [&](float x) {
    double code = std::nearbyint(double(x) / parameters.scales.front()) +
                  parameters.zeroPoints.front();
    return int64_t(
        std::clamp(code, double(parameters.min), double(parameters.max)));
  };
  return encode(range.back()) - encode(range.front()) + 1;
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
    scale = allowScale(weight, std::max(scale, needed));
    valid &= isValidScale(scale) && isValidScale(inputScale * scale);
  });
  if (!valid)
    return emitError(bias.getLoc())
           << "no f32 scale lets site '" << bias.getSite() << "' fit int32";
  return widened;
}

Parameters deriveParameters(float inputScale, const Parameters &weight) {
  Parameters bias{
      32,        false,         INT32_MIN,
      INT32_MAX, weight.scales, std::vector<int32_t>(weight.scales.size())};
  for (float &scale : bias.scales)
    scale *= inputScale;
  return bias;
}

} // namespace mlir::qgraph
