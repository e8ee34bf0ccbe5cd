//===- HalfHelpers.cpp - Conversions of 16-bit floats ---------------------===//
//
// Only recent releases of libgcc and compiler-rt have these functions, and the
// process that loads a model may have neither. All round to nearest even.
//
//===----------------------------------------------------------------------===//

#include "Execution/Codegen.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::qgraph {

constexpr llvm::StringLiteral kHelpers = R"(
define internal float @__extendhfsf2(half %x) nounwind {
  %short = bitcast half %x to i16
  %bits = zext i16 %short to i32
  %size = and i32 %bits, u0x7FFF
  %moved = shl i32 %size, 13
  %normal = add i32 %moved, u0x38000000
  %special = or i32 %moved, u0x7F800000
  ; A subnormal counts units of 2^-24.
  %units = sitofp i32 %size to float
  %scaled = fmul float %units, 0x3E70000000000000
  %subnormal = bitcast float %scaled to i32
  %isSubnormal = icmp ult i32 %size, u0x0400
  %isFinite = icmp ult i32 %size, u0x7C00
  %finite = select i1 %isSubnormal, i32 %subnormal, i32 %normal
  %magnitude = select i1 %isFinite, i32 %finite, i32 %special
  %signBit = and i32 %bits, u0x8000
  %sign = shl i32 %signBit, 16
  %signed = or i32 %magnitude, %sign
  %y = bitcast i32 %signed to float
  ret float %y
}

define internal half @__truncsfhf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7FFFFFFF
  %kept = lshr i32 %size, 13
  %odd = and i32 %kept, 1
  ; Changes the exponent's bias, and adds just under half a unit.
  %biased = sub i32 %size, u0x37FFF001
  %rounded = add i32 %biased, %odd
  %normal = lshr i32 %rounded, 13
  ; The last place of 0.5 is the unit of a subnormal.
  %absolute = bitcast i32 %size to float
  %sum = fadd float %absolute, 0.5
  %subnormal = bitcast float %sum to i32
  %isSubnormal = icmp ult i32 %size, u0x38800000
  %fits = icmp ult i32 %size, u0x47800000
  %isNan = icmp ugt i32 %size, u0x7F800000
  %finite = select i1 %isSubnormal, i32 %subnormal, i32 %normal
  %special = select i1 %isNan, i32 u0x7E00, i32 u0x7C00
  %magnitude = select i1 %fits, i32 %finite, i32 %special
  %high = lshr i32 %bits, 16
  %sign = and i32 %high, u0x8000
  %signed = or i32 %magnitude, %sign
  %short = trunc i32 %signed to i16
  %y = bitcast i16 %short to half
  ret half %y
}

define internal bfloat @__truncsfbf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %kept = lshr i32 %bits, 16
  %odd = and i32 %kept, 1
  %biased = add i32 %bits, u0x7FFF
  %rounded = add i32 %biased, %odd
  %number = lshr i32 %rounded, 16
  %quiet = or i32 %kept, u0x40
  %isNan = fcmp uno float %x, %x
  %chosen = select i1 %isNan, i32 %quiet, i32 %number
  %short = trunc i32 %chosen to i16
  %y = bitcast i16 %short to bfloat
  ret bfloat %y
}

; Truncates, and sets the last bit if that lost anything. Rounding the result
; to 16 bits is then the same as rounding %x.
define internal float @qgraph.round_to_odd(double %x) nounwind {
  %near = fptrunc double %x to float
  %back = fpext float %near to double
  %before = bitcast double %x to i64
  %after = bitcast double %back to i64
  %isInexact = fcmp one double %back, %x
  %isLarger = icmp ugt i64 %after, %before
  %excess = zext i1 %isLarger to i32
  %bits = bitcast float %near to i32
  %truncated = sub i32 %bits, %excess
  %odd = or i32 %truncated, 1
  %chosen = select i1 %isInexact, i32 %odd, i32 %bits
  %y = bitcast i32 %chosen to float
  ret float %y
}

define internal half @__truncdfhf2(double %x) nounwind {
  %single = call float @qgraph.round_to_odd(double %x)
  %y = call half @__truncsfhf2(float %single)
  ret half %y
}

define internal bfloat @__truncdfbf2(double %x) nounwind {
  %single = call float @qgraph.round_to_odd(double %x)
  %y = call bfloat @__truncsfbf2(float %single)
  ret bfloat %y
}

define internal double @__extendhfdf2(half %x) nounwind {
  %single = call float @__extendhfsf2(half %x)
  %y = fpext float %single to double
  ret double %y
}
)";

static bool isHalf(const llvm::Value *value) {
  return value->getType()->getScalarType()->is16bitFPTy();
}

static bool usesHalf(const llvm::Function &function) {
  return llvm::any_of(
      llvm::instructions(function), [](const llvm::Instruction &instruction) {
        return isHalf(&instruction) ||
               llvm::any_of(instruction.operand_values(), isHalf);
      });
}

llvm::Error defineHalfHelpers(llvm::Module &module) {
  llvm::SMDiagnostic problem;
  if (llvm::any_of(module, usesHalf) &&
      llvm::parseAssemblyInto({kHelpers, "helpers"}, &module, nullptr, problem))
    return llvm::createStringError(problem.getMessage());
  return llvm::Error::success();
}

} // namespace mlir::qgraph
