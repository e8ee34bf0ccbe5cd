//===- HostMath.cpp - Faster float code for the host's loops --------------===//
//
// The coefficients are minimax fits of the relative error.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Common.h"
#include "Execution/Codegen.h"
#include "Lowering/Reference/ScalarCode.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qgraph {

static Value createWord(ImplicitLocOpBuilder &b, int32_t value) {
  return arith::ConstantIntOp::create(b, value, 32);
}

/// The coefficients start with that of the highest power.
static Value createPolynomial(ImplicitLocOpBuilder &b, Value x,
                              ArrayRef<float> coefficients) {
  Value sum = createFloat(b, coefficients.front());
  for (float coefficient : coefficients.drop_front())
    sum = math::FmaOp::create(b, sum, x, createFloat(b, coefficient));
  return sum;
}

/// exp(x) = 2^(n - 1) * 2 exp(x - n * ln 2), since 2^128 is no float.
static Value createExp(ImplicitLocOpBuilder &b, Value x) {
  // Adding this rounds n, and leaves the power's exponent field in the low
  // bits.
  constexpr float kShift = 0x1.8p23F + 126;
  x = clampScalar(b, x, -87.5F, 89);
  Value shifted = math::FmaOp::create(b, x, createFloat(b, 1.442695F),
                                      createFloat(b, kShift));
  Value n = arith::SubFOp::create(b, shifted, createFloat(b, kShift));
  for (float part : {0x1.62e4p-1F, 0x1.7f7d1cp-20F})
    x = math::FmaOp::create(b, n, createFloat(b, -part), x);
  Value power = arith::ShLIOp::create(
      b, arith::BitcastOp::create(b, b.getI32Type(), shifted),
      createWord(b, 23));
  return arith::MulFOp::create(
      b, arith::BitcastOp::create(b, b.getF32Type(), power),
      createPolynomial(b, x,
                       {0.0027685424F, 0.016749932F, 0.083336114F, 0.33332842F,
                        0.99999988F, 2, 2}));
}

static Value createErf(ImplicitLocOpBuilder &b, Value x) {
  // The quotient is exactly 1 here.
  constexpr float kEnd = 3.8325F;
  x = clampScalar(b, x, -kEnd, kEnd);
  Value square = arith::MulFOp::create(b, x, x);
  Value numerator = arith::MulFOp::create(
      b, x,
      createPolynomial(b, square,
                       {0.00022904691F, 0.0034081372F, 0.050955217F,
                        0.18520471F, 1.1283791F}));
  Value quotient = arith::DivFOp::create(
      b, numerator,
      createPolynomial(b, square,
                       {-1.1791806e-07F, 2.3547933e-05F, 0.0010179251F,
                        0.014070161F, 0.11098356F, 0.49746606F, 1}));
  return clampScalar(b, quotient, -1, 1);
}

/// Between the bits of a float and an integer that orders alike; its own
/// inverse.
static Value flipNegative(ImplicitLocOpBuilder &b, Value bits) {
  Value sign = arith::ShRSIOp::create(b, bits, createWord(b, 31));
  return arith::XOrIOp::create(
      b, bits, arith::AndIOp::create(b, sign, createWord(b, INT32_MAX)));
}

/// NaN is above all else.
static Value createOrderedKey(ImplicitLocOpBuilder &b, Value x) {
  Value bits = arith::BitcastOp::create(b, b.getI32Type(), x);
  if (x.getDefiningOp<math::AbsFOp>())
    return bits;
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
  return arith::SelectOp::create(b, isNan, createWord(b, INT32_MAX),
                                 flipNegative(b, bits));
}

/// On x86, each step of a maximum that keeps NaN waits a dozen cycles for the
/// last, and one of integers a single cycle.
static void maximizeIntegers(scf::ForOp loop) {
  for (auto [start, carried, next, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       *loop.getYieldedValuesMutable(), loop.getResults())) {
    auto step = next.get().getDefiningOp<arith::MaximumFOp>();
    if (!step || !step.getType().isF32() || !step->hasOneUse() ||
        !carried.hasOneUse() || *carried.user_begin() != step)
      continue;
    ImplicitLocOpBuilder b(step.getLoc(), loop);
    start.set(createOrderedKey(b, start.get()));
    b.setInsertionPoint(step);
    Value key = createOrderedKey(b, step.getLhs() == carried ? step.getRhs()
                                                             : step.getLhs());
    Value(carried).setType(b.getI32Type());
    next.set(arith::MaxSIOp::create(b, carried, key));
    step.erase();
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    Value(result).setType(b.getI32Type());
    b.setInsertionPointAfter(loop);
    Value largest =
        arith::BitcastOp::create(b, b.getF32Type(), flipNegative(b, result));
    for (OpOperand *use : uses)
      use->set(largest);
  }
}

/// LLVM interleaves only short bodies. A polynomial is one long chain, though,
/// of which the processor sees too few iterations at once.
static void interleave(scf::ForOp loop) {
  constexpr int64_t kCopies = 4, kFewestIterations = 256;
  std::optional<APInt> count = loop ? loop.getStaticTripCount() : std::nullopt;
  if (!count || count->slt(kFewestIterations))
    return;
  Builder b(loop);
  auto copies =
      b.getAttr<LLVM::LoopInterleaveAttr>(b.getI32IntegerAttr(kCopies));
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       b.getContext(), {}, {}, copies, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

void speedUpHostMath(ModuleOp module) {
  for (auto kernel : module.getOps<func::FuncOp>()) {
    if (!kernel->hasAttr(kKernelAttr))
      continue;
    kernel.walk([](Operation *op) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        return maximizeIntegers(loop);
      if (!isa<math::ExpOp, math::ErfOp>(op) ||
          !op->getResult(0).getType().isF32())
        return;
      interleave(dyn_cast<scf::ForOp>(op->getParentOp()));
      ImplicitLocOpBuilder b(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(
          (isa<math::ExpOp>(op) ? createExp : createErf)(b, op->getOperand(0)));
      op->erase();
    });
  }
}

} // namespace mlir::qgraph
