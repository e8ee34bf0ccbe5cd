//===- Formulas.cpp - Arithmetic that quantizes or dequantizes ------------===//
//
// A quantize starts by multiplying or dividing by a scale. Each later step adds
// an integer, clamps to integers, rounds or casts, and front ends differ in
// their order. So the steps are composed into one ClampedSum, whose offset is
// the zero point and whose bounds are the range of the codes.
//
//===----------------------------------------------------------------------===//

#include "Import/Quantized/Import.h"

namespace mlir::qgraph {

/// Bounds the work for one formula.
constexpr unsigned kMaxSteps = 24;

static bool isCode(Type type) {
  return type.isSignlessInteger(8) || type.isSignlessInteger(16);
}

/// Whether sums of codes and zero points are exact in `type`.
static bool holdsSums(Type type) {
  return type.isF32() || type.isSignlessInteger(32) ||
         type.isSignlessInteger(64);
}

/// The steps from a scaling, by way of one rounding, to `point`. Empty if there
/// are none.
static SmallVector<Step> traceRounding(BodyValue point) {
  SmallVector<Step> steps;
  bool rounded = false;
  while (steps.size() < kMaxSteps) {
    std::optional<Step> step = stepBack(point);
    if (!step || !holdsSums(step->getInputType()) ||
        (rounded ? step->rounds() || step->kind == Step::Cast : step->scales()))
      break;
    steps.insert(steps.begin(), *step);
    if (step->scales())
      return steps;
    rounded |= step->rounds();
    point = step->input;
  }
  return {};
}

/// The steps from the cast of the narrowest integers, by way of shifts and
/// other widening casts, to `point`. Empty if there are none.
static SmallVector<Step> traceWidening(BodyValue point) {
  SmallVector<Step> steps, found;
  while (steps.size() < kMaxSteps) {
    std::optional<Step> step = stepBack(point);
    if (!step)
      break;
    Type from = step->getInputType(), to = point.scalar.getType();
    bool widens = step->kind == Step::Cast && from.isSignlessInteger() &&
                  (to.isF32() ||
                   from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth());
    if (!(step->shifts() || widens) || !(isCode(from) || holdsSums(from)))
      break;
    steps.insert(steps.begin(), *step);
    if (widens && !from.isInteger(64))
      found = steps;
    point = step->input;
  }
  return found;
}

static std::optional<Channels> readOperand(const Step &step) {
  return readChannels({step.input.op, step.operand});
}

namespace {
/// clamp(n + offset, low, high) + shift, for an integer n.
struct ClampedSum {
  Channels offset = 0, shift = 0;
  double low = -INFINITY, high = INFINITY;

  bool isClamped() const { return std::isfinite(low) || std::isfinite(high); }

  bool add(const Step &step) {
    std::optional<Channels> term = readOperand(step);
    if (!term || !llvm::all_of(term->values, [](double value) {
          return std::abs(value) <= 0x1p17 && value == std::rint(value);
        }))
      return false;
    Channels &total = isClamped() ? shift : offset;
    term = combine({total, *term}, [&](ArrayRef<double> x) {
      return step.kind == Step::Add ? x[0] + x[1] : x[0] - x[1];
    });
    total = term.value_or(0);
    return term.has_value();
  }

  /// Moves a shift into the clamp.
  bool absorbShift() {
    if (!shift.isUniform())
      return false;
    for (double &value : offset.values)
      value += shift[0];
    low += shift[0];
    high += shift[0];
    shift = 0;
    return true;
  }

  bool clamp(const Step &step) {
    auto read = [&](Value bound, double absent) {
      std::optional<Channels> value =
          bound ? readChannels({step.input.op, bound}) : absent;
      bool isWhole =
          value && value->isUniform() && (*value)[0] == std::rint((*value)[0]);
      return isWhole ? (*value)[0] : NAN;
    };
    double from = read(step.operand, -INFINITY),
           to = read(step.upper, INFINITY);
    if (!(from <= to) || !absorbShift())
      return false;
    low = std::clamp(low, from, to);
    high = std::clamp(high, from, to);
    return true;
  }

  /// Rounding is monotonic, so a clamp to integers may come before it.
  bool apply(const Step &step) {
    if (step.shifts())
      return add(step);
    if (step.kind == Step::Clamp)
      return clamp(step);
    return !step.readsUnsigned || low + *llvm::min_element(shift.values) >= 0;
  }
};
} // namespace

static std::optional<ClampedSum> composeSteps(ArrayRef<Step> steps) {
  ClampedSum sum;
  for (const Step &step : steps)
    if (!sum.apply(step))
      return std::nullopt;
  return sum;
}

/// x * m is a quantize only for a scale whose f32 reciprocal is m.
static std::optional<Channels> invert(const Channels &multiplier,
                                      const Channels &preferred) {
  return combine({multiplier, preferred}, [](ArrayRef<double> x) -> double {
    auto fits = [&](float scale) { return 1 / scale == x[0]; };
    if (fits(static_cast<float>(x[1])))
      return x[1];
    return findScaleNear(1 / x[0], fits).value_or(NAN);
  });
}

/// Whether a zero point that is added before the rounding sends ties the other
/// way. An even one leaves ties to even as they are.
static bool movesTies(ArrayRef<Step> steps) {
  const Step *rounding =
      llvm::find_if(steps, [](const Step &step) { return step.rounds(); });
  std::optional<ClampedSum> before =
      composeSteps(ArrayRef(steps.begin(), rounding));
  if (rounding == steps.end() || !before)
    return false;
  auto moves = [&](double shift) {
    return rounding->kind == Step::RoundAway ? shift != 0
                                             : std::fmod(shift, 2) != 0;
  };
  return llvm::any_of(before->offset.values, moves) ||
         llvm::any_of(before->shift.values, moves);
}

/// The quantize that `steps` compute. The caller chooses its storage type, and
/// only then can check that it is valid.
static std::optional<Conversion> getQuantize(ArrayRef<Step> steps,
                                             const ClampedSum &sum,
                                             const Channels &preferredScale) {
  Conversion conversion;
  conversion.divide = steps.front().kind == Step::Divide;
  std::optional<Channels> scale = readOperand(steps.front());
  if (scale && !conversion.divide)
    scale = invert(*scale, preferredScale);
  // 2^31 is the f32 that stands for the largest i32.
  if (!scale || movesTies(steps) ||
      !(sum.low >= INT32_MIN && sum.low < sum.high && sum.high <= 0x1p31))
    return std::nullopt;
  conversion.scale = *scale;
  conversion.zeroPoint = sum.offset;
  conversion.min = static_cast<int64_t>(sum.low);
  conversion.max = std::min<int64_t>(static_cast<int64_t>(sum.high), INT32_MAX);
  if (llvm::any_of(steps,
                   [](const Step &s) { return s.kind == Step::RoundAway; }))
    conversion.rounding = Rounding::Away;
  return conversion;
}

static std::optional<Formula> matchQuantize(BodyValue end) {
  SmallVector<Step> steps = traceRounding(end);
  std::optional<ClampedSum> sum =
      steps.empty() ? std::nullopt : composeSteps(steps);
  if (!sum || !sum->absorbShift())
    return std::nullopt;
  std::optional<Conversion> quantize = getQuantize(steps, *sum, 0);
  if (!quantize)
    return std::nullopt;
  quantize->bits = end.scalar.getType().getIntOrFloatBitWidth();
  if (!quantize->isValid())
    return std::nullopt;
  return Formula{steps.front().input, quantize, std::nullopt};
}

/// Chooses the narrowest storage. A range that fits none as it stands had its
/// zero point folded into it, and gets one back.
static bool chooseStorage(Conversion &conversion) {
  for (unsigned bits : {8, 16, 32}) {
    conversion.bits = bits;
    if (conversion.isValid())
      return true;
    Conversion moved = conversion;
    moved.shiftCodes(llvm::minIntN(bits) - conversion.min);
    if (!moved.isUnsigned() && moved.isValid()) {
      conversion = moved;
      return true;
    }
  }
  return false;
}

static std::optional<Formula> matchFakeQuantize(ArrayRef<Step> steps,
                                                const Channels &scale) {
  std::optional<ClampedSum> sum = composeSteps(steps);
  std::optional<Conversion> quantize =
      sum ? getQuantize(steps, *sum, scale) : std::nullopt;
  if (!quantize || !chooseStorage(*quantize))
    return std::nullopt;
  // The dequantize must have the zero point of the quantize, and its scale to
  // within the last bits.
  std::optional<Channels> undone =
      combine({sum->offset, sum->shift, quantize->scale, scale},
              [](ArrayRef<double> x) {
                return x[0] == -x[1] && std::abs(x[2] / x[3] - 1) <= 0x1p-22;
              });
  Conversion dequantize = *quantize;
  dequantize.scale = scale;
  if (!undone || llvm::is_contained(undone->values, 0) || !dequantize.isValid())
    return std::nullopt;
  return Formula{steps.front().input, quantize, dequantize};
}

/// The first step reads the codes, and the rest may subtract a zero point.
static std::optional<Formula> matchDequantize(ArrayRef<Step> steps,
                                              const Channels &scale) {
  const Step &cast = steps.front();
  std::optional<ClampedSum> sum = composeSteps(steps.drop_front());
  if (!sum)
    return std::nullopt;
  Conversion dequantize = NumberFormat::forStorage(
      cast.getInputType().getIntOrFloatBitWidth(), cast.readsUnsigned);
  dequantize.scale = scale;
  dequantize.zeroPoint = sum->offset;
  for (double &zeroPoint : dequantize.zeroPoint.values)
    zeroPoint = -zeroPoint;
  if (!dequantize.isValid())
    return std::nullopt;
  return Formula{cast.input, std::nullopt, dequantize};
}

/// A formula that ends by multiplying with a scale: a fake-quantize if a
/// rounding comes before that, and else a dequantize.
static std::optional<Formula> matchScaling(const Step &last) {
  SmallVector<Step> steps = traceRounding(last.input);
  bool isFake = !steps.empty();
  if (!isFake)
    steps = traceWidening(last.input);
  std::optional<Channels> scale =
      steps.empty() ? std::nullopt : readOperand(last);
  if (!scale)
    return std::nullopt;
  return isFake ? matchFakeQuantize(steps, *scale)
                : matchDequantize(steps, *scale);
}

std::optional<Formula> matchFormula(BodyValue end) {
  Operation *op = end.scalar.getDefiningOp();
  Type type = end.scalar.getType();
  if (isa<arith::MulFOp>(op) && type.isF32())
    return matchScaling(*stepBack(end));
  if (isa<arith::FPToSIOp, arith::FPToUIOp, arith::TruncIOp>(op) &&
      (isCode(type) || type.isSignlessInteger(32)))
    return matchQuantize(end);
  return std::nullopt;
}

} // namespace mlir::qgraph
