//===- ScalarOps.cpp - Scalar arithmetic at compile time ------------------===//

#include "Analysis/ScalarProgram.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qgraph {

using Result = std::optional<double>;
using Operands = ArrayRef<double>;

constexpr int64_t kMaxExactInteger = int64_t{1} << 53;

static double roundTo(FloatType type, double value) {
  if (type.isF32())
    return static_cast<float>(value);
  APFloat rounded(value);
  bool losesInfo = false;
  rounded.convert(type.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                  &losesInfo);
  return rounded.convertToDouble();
}

/// 0 unless `value` holds integers of at most 64 bits.
static unsigned getIntegerWidth(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (type.isIndex())
    return 64;
  return type.isInteger() && type.getIntOrFloatBitWidth() <= 64
             ? type.getIntOrFloatBitWidth()
             : 0;
}

static APInt toInteger(double value, unsigned bits) {
  // The doubles nearest to the ends of i64 lie just outside it.
  if (std::abs(value) >= 0x1p63)
    return value < 0 ? APInt::getSignedMinValue(bits)
                     : APInt::getSignedMaxValue(bits);
  return APInt(bits, static_cast<int64_t>(value), /*isSigned=*/true,
               /*implicitTrunc=*/true);
}

static Result fromInteger(const APInt &value) {
  int64_t number =
      value.getBitWidth() == 1 ? value.getBoolValue() : value.getSExtValue();
  if (number > kMaxExactInteger || number < -kMaxExactInteger)
    return std::nullopt;
  return static_cast<double>(number);
}

using FloatFunction = double (*)(Operands);

static FloatFunction getFloatFunction(Operation *op) {
#define CASE(Op, value)                                                        \
  Case([](Op) { return +[](Operands x) { return value; }; })
  return TypeSwitch<Operation *, FloatFunction>(op)
      .CASE(arith::AddFOp, x[0] + x[1])
      .CASE(arith::SubFOp, x[0] - x[1])
      .CASE(arith::MulFOp, x[0] * x[1])
      .CASE(arith::DivFOp, x[0] / x[1])
      .CASE(arith::NegFOp, -x[0])
      .CASE(arith::MaxNumFOp, std::fmax(x[0], x[1]))
      .CASE(arith::MinNumFOp, std::fmin(x[0], x[1]))
      .CASE(arith::MaximumFOp, std::isnan(x[1]) ? x[1] : std::max(x[0], x[1]))
      .CASE(arith::MinimumFOp, std::isnan(x[1]) ? x[1] : std::min(x[0], x[1]))
      .CASE(arith::ExtFOp, x[0])
      .CASE(arith::TruncFOp, x[0])
      .CASE(math::AbsFOp, std::abs(x[0]))
      .CASE(math::CeilOp, std::ceil(x[0]))
      .CASE(math::ClampFOp, std::min(std::max(x[0], x[1]), x[2]))
      .CASE(math::CopySignOp, std::copysign(x[0], x[1]))
      .CASE(math::CosOp, std::cos(x[0]))
      .CASE(math::ErfOp, std::erf(x[0]))
      .CASE(math::ErfcOp, std::erfc(x[0]))
      .CASE(math::ExpOp, std::exp(x[0]))
      .CASE(math::ExpM1Op, std::expm1(x[0]))
      .CASE(math::FloorOp, std::floor(x[0]))
      .CASE(math::FmaOp, std::fma(x[0], x[1], x[2]))
      .CASE(math::FPowIOp, std::pow(x[0], x[1]))
      .CASE(math::LogOp, std::log(x[0]))
      .CASE(math::Log1pOp, std::log1p(x[0]))
      .CASE(math::PowFOp, std::pow(x[0], x[1]))
      .CASE(math::RoundOp, std::round(x[0]))
      .CASE(math::RoundEvenOp, std::nearbyint(x[0]))
      .CASE(math::RsqrtOp, 1 / std::sqrt(x[0]))
      .CASE(math::SinOp, std::sin(x[0]))
      .CASE(math::SqrtOp, std::sqrt(x[0]))
      .CASE(math::TanhOp, std::tanh(x[0]))
      .CASE(math::TruncOp, std::trunc(x[0]))
      .Default(nullptr);
#undef CASE
}

using IntegerFunction = APInt (*)(const APInt &, const APInt &);

static IntegerFunction getIntegerFunction(Operation *op) {
#define CASE(Op, value)                                                        \
  Case([](Op) { return +[](const APInt &a, const APInt &b) { return value; }; })
  using llvm::APIntOps::RoundingSDiv;
  return TypeSwitch<Operation *, IntegerFunction>(op)
      .CASE(arith::AddIOp, a + b)
      .CASE(arith::SubIOp, a - b)
      .CASE(arith::MulIOp, a * b)
      .CASE(arith::AndIOp, a & b)
      .CASE(arith::OrIOp, a | b)
      .CASE(arith::XOrIOp, a ^ b)
      .CASE(arith::MaxSIOp, llvm::APIntOps::smax(a, b))
      .CASE(arith::MinSIOp, llvm::APIntOps::smin(a, b))
      .CASE(arith::MaxUIOp, llvm::APIntOps::umax(a, b))
      .CASE(arith::MinUIOp, llvm::APIntOps::umin(a, b))
      .CASE(arith::DivSIOp, a.sdiv(b))
      .CASE(arith::DivUIOp, a.udiv(b))
      .CASE(arith::RemSIOp, a.srem(b))
      .CASE(arith::RemUIOp, a.urem(b))
      .CASE(arith::FloorDivSIOp, RoundingSDiv(a, b, APInt::Rounding::DOWN))
      .CASE(arith::CeilDivSIOp, RoundingSDiv(a, b, APInt::Rounding::UP))
      .Default(nullptr);
#undef CASE
}

/// For ops whose first operand is an integer of `from` bits.
static ScalarFunction getFunctionOfIntegers(Operation *op, unsigned from) {
  if (IntegerFunction function = getIntegerFunction(op)) {
    bool divides =
        isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::FloorDivSIOp, arith::CeilDivSIOp>(op);
    return [=](Operands x) -> Result {
      if (divides && x[1] == 0)
        return std::nullopt;
      return fromInteger(
          function(toInteger(x[0], from), toInteger(x[1], from)));
    };
  }
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return [from, predicate = compare.getPredicate()](Operands x) {
      return double(arith::applyCmpPredicate(predicate, toInteger(x[0], from),
                                             toInteger(x[1], from)));
    };
  if (isa<math::AbsIOp>(op))
    return
        [from](Operands x) { return fromInteger(toInteger(x[0], from).abs()); };
  bool isSigned =
      !isa<arith::UIToFPOp, arith::ExtUIOp, arith::IndexCastUIOp>(op);
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return [=, type = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)))](
               Operands x) {
      return roundTo(type, toInteger(x[0], from).roundToDouble(isSigned));
    };
  unsigned to = getIntegerWidth(op->getResult(0));
  if (!to || !isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp,
                  arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return nullptr;
  return [=](Operands x) {
    APInt value = toInteger(x[0], from);
    return fromInteger(isSigned ? value.sextOrTrunc(to)
                                : value.zextOrTrunc(to));
  };
}

ScalarFunction getScalarFunction(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1)
    return nullptr;
  if (isa<arith::SelectOp>(op))
    return [](Operands x) { return x[0] != 0 ? x[1] : x[2]; };
  if (unsigned bits = getIntegerWidth(op->getOperand(0))) {
    ScalarFunction function = getFunctionOfIntegers(op, bits);
    if (!function || bits < 64 ||
        isa<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, arith::SIToFPOp>(op))
      return function;
    // A double holds a larger constant only roughly.
    return [function](Operands x) -> Result {
      if (llvm::any_of(
              x, [](double v) { return std::abs(v) >= kMaxExactInteger; }))
        return std::nullopt;
      return function(x);
    };
  }
  if (FloatFunction function = getFloatFunction(op))
    return [=, type = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)))](
               Operands x) { return roundTo(type, function(x)); };
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return [predicate = compare.getPredicate()](Operands x) {
      return double(
          arith::applyCmpPredicate(predicate, APFloat(x[0]), APFloat(x[1])));
    };
  unsigned to = getIntegerWidth(op->getResult(0));
  if (!to || !isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return nullptr;
  return [to, isSigned = isa<arith::FPToSIOp>(op)](Operands x) -> Result {
    double whole = std::trunc(x[0]), end = std::ldexp(1, int(to) - isSigned);
    if (whole >= (isSigned ? -end : 0) && whole < end)
      return fromInteger(toInteger(whole, to));
    return std::nullopt;
  };
}

} // namespace mlir::qgraph
