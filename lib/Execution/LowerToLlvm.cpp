//===- LowerToLlvm.cpp - Stage 5 to the LLVM dialect ----------------------===//

#include "Dialect/Common.h"
#include "Execution/Codegen.h"
#include "Lowering/Pass.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::qgraph {

void registerJitTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

/// Polynomials vectorize, and calls to libm do not. These ones are accurate to
/// a few ulp wherever the result is a normal number.
static void approximateMath(ModuleOp module) {
  auto isAccurate = [](StringRef name) {
    return llvm::is_contained(
        {"math.exp", "math.erf", "math.tanh", "math.expm1", "math.log1p"},
        name);
  };
  RewritePatternSet patterns(module.getContext());
  populateMathF32ExpansionPatterns(patterns, isAccurate);
  populateMathPolynomialApproximationPatterns(patterns, isAccurate);
  // LLVM would round to bf16 with a call, which does not vectorize.
  arith::populateExpandBFloat16Patterns(patterns);
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
}

/// Upstream's lowering crashes if one axis splits into two dynamic sizes.
static void lowerDynamicExpansion(memref::ExpandShapeOp op) {
  MemRefType type = op.getResultType();
  if (type.getNumDynamicDims() < 2 || op.getSrcType().getRank() == 0)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  auto [staticStrides, staticOffset] = type.getStridesAndOffset();
  auto choose = [&](int64_t known, Value computed) -> OpFoldResult {
    if (ShapedType::isStatic(known))
      return b.getIndexAttr(known);
    return computed;
  };
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value stride = source.getStrides()[axis];
    for (int64_t part : llvm::reverse(group)) {
      strides[part] = choose(staticStrides[part], stride);
      stride = arith::MulIOp::create(
          b, stride,
          getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[part]));
    }
  }
  op.getResult().replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, source.getBaseBuffer(), choose(staticOffset, source.getOffset()),
      sizes, strides));
  op.erase();
}

/// Whether the module has vectors or complex numbers, which few models do.
static bool hasCompositeScalars(ModuleOp module) {
  auto isComposite = [](Type type) {
    return isa<VectorType, ComplexType>(type) ||
           isa<VectorType, ComplexType>(getElementTypeOrSelf(type));
  };
  return containsOp(module, [&](Operation *op) {
    return isa_and_nonnull<vector::VectorDialect>(op->getDialect()) ||
           llvm::any_of(op->getOperandTypes(), isComposite) ||
           llvm::any_of(op->getResultTypes(), isComposite);
  });
}

/// Each pass takes its time over the entry points, even with nothing to do.
static void addLoweringPasses(OpPassManager &passes, bool hasComposites) {
  if (hasComposites) {
    passes.addPass(createConvertVectorToSCFPass());
    passes.addPass(createConvertComplexToStandardPass());
  }
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createConvertMathToFuncs());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  if (hasComposites)
    passes.addPass(createConvertVectorToLLVMPass());
  passes.addPass(createSCFToControlFlowPass());
  if (hasComposites)
    passes.addPass(createConvertComplexToLLVMPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertIndexToLLVMPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void getJitDialects(DialectRegistry &registry) {
  OpPassManager passes(ModuleOp::getOperationName());
  addLoweringPasses(passes, /*hasComposites=*/true);
  passes.getDependentDialects(registry);
  registerJitTranslations(registry);
}

LogicalResult lowerToLlvmDialect(ModuleOp module) {
  speedUpHostMath(module);
  approximateMath(module);
  module.walk(lowerDynamicExpansion);
  if (failed(embedGpuCode(module)))
    return failure();
  PassManager passes(module.getContext());
  // The LLVM IR is verified once, when it is translated.
  passes.enableVerifier(false);
  addLoweringPasses(passes, hasCompositeScalars(module));
  if (failed(passes.run(module)))
    return failure();

  Builder builder(module);
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function.isPrivate() && !function.isExternal())
      function.setLinkage(LLVM::Linkage::Internal);
    if (!function->hasAttr(kNoAliasAttr))
      continue;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isa<LLVM::LLVMPointerType>(type))
        function.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                            builder.getUnitAttr());
  }
  return success();
}

} // namespace mlir::qgraph
