//===- FuseEpilogues.cpp - Moving ops into the kernel before them ---------===//

#include "Analysis/Constants.h"
#include "Analysis/Elementwise.h"
#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

using qkernel::EpilogueOpInterface;

/// The kernel that produces `value` for one reader only.
template <typename OpT = EpilogueOpInterface>
static OpT getPrivateKernel(Value value, Operation *reader) {
  auto kernel = value.getDefiningOp<OpT>();
  if (!kernel || !value.hasOneUse() || kernel->getBlock() != reader->getBlock())
    return nullptr;
  return kernel;
}

static bool canUndo(Operation *reshape) {
  return isa_and_nonnull<tensor::ExpandShapeOp>(reshape) ||
         (isa_and_nonnull<tensor::CollapseShapeOp>(reshape) &&
          getTensorType(reshape->getOperand(0)).hasStaticShape());
}

/// Gives `value` the shape that `reshape` starts from.
static Value undo(OpBuilder &builder, Operation *reshape, Value value) {
  RankedTensorType type =
      getTensorType(reshape->getOperand(0)).clone(getElementTypeOrSelf(value));
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
    return tensor::CollapseShapeOp::create(builder, reshape->getLoc(), type,
                                           value,
                                           expand.getReassociationIndices());
  return tensor::ExpandShapeOp::create(
      builder, reshape->getLoc(), type, value,
      cast<tensor::CollapseShapeOp>(reshape).getReassociationIndices());
}

static LogicalResult fuseResidual(linalg::LinalgOp op,
                                  PatternRewriter &rewriter) {
  std::optional<std::array<OpOperand *, 2>> operands = matchAdd(op);
  if (!operands)
    return failure();
  for (int side : {0, 1}) {
    Value sum = (*operands)[side]->get(), addend = (*operands)[1 - side]->get();
    Operation *reshape = sum.getDefiningOp();
    if (!canUndo(reshape) || !sum.hasOneUse() ||
        reshape->getBlock() != op->getBlock())
      reshape = nullptr;
    EpilogueOpInterface kernel =
        getPrivateKernel(reshape ? reshape->getOperand(0) : sum, op);
    if (!kernel || kernel.getResidual() || kernel.getClampAttr())
      continue;
    KernelInput residual = getStaticInput(addend).value_or(KernelInput{addend});
    if (reshape)
      residual.data = undo(rewriter, reshape, residual.data);
    rewriter.moveOpBefore(kernel, op);
    if (reshape)
      rewriter.moveOpBefore(reshape, op);
    rewriter.modifyOpInPlace(kernel, [&] {
      kernel.getResidualMutable().assign(residual.data);
      if (residual.encoding)
        kernel.setResidualEncodingAttr(residual.encoding);
    });
    rewriter.replaceOp(op, sum);
    return success();
  }
  return rewriter.notifyMatchFailure(op, "neither side has a free epilogue");
}

static bool isFiniteConstant(Value value) {
  std::optional<StridedConstant> constant = readConstant(value);
  return constant && llvm::all_of(constant->gatherAll<float>(),
                                  [](float x) { return std::isfinite(x); });
}

/// Integers give none, with finite scales and biases.
static bool mayGiveNan(Operation *kernel) {
  return !kernel->hasAttr(kNanToMinAttr) &&
         (isF32Tensor(kernel->getOperand(0)) ||
          llvm::any_of(kernel->getOperands(), [](Value operand) {
            return isF32Tensor(operand) && !isFiniteConstant(operand);
          }));
}

/// The clamp stays explicit even where saturation would do the same.
LogicalResult fuseClamp(linalg::LinalgOp op, RewriterBase &rewriter,
                        bool mayMark) {
  std::optional<Clamp> clamp = matchClamp(op);
  if (!clamp)
    return failure();
  Value source = skipPrivateViews(clamp->input->get());
  EpilogueOpInterface kernel = getPrivateKernel(source, op);
  if (!kernel)
    return rewriter.notifyMatchFailure(op, "no kernel has it as only reader");
  if (DenseF32ArrayAttr earlier = kernel.getClampAttr())
    clamp = Clamp{clamp->input, earlier[0], earlier[1]}.then(
        clamp->low, clamp->high, clamp->ofNan);
  bool needsMark = !clamp->keepsNan() && mayGiveNan(kernel);
  if ((needsMark && !(mayMark && clamp->ofNan == clamp->low)) ||
      ((needsMark || kernel->hasAttr(kNanToMinAttr)) &&
       !std::isfinite(clamp->low)))
    return rewriter.notifyMatchFailure(op, "the kernel would keep NaN");
  rewriter.modifyOpInPlace(kernel, [&] {
    kernel.setClampAttr(
        rewriter.getDenseF32ArrayAttr({clamp->low, clamp->high}));
    if (needsMark)
      kernel->setAttr(kNanToMinAttr, rewriter.getUnitAttr());
  });
  rewriter.replaceOp(op, clamp->input->get());
  return success();
}

template <typename OpT>
static LogicalResult fuseQuantize(QuantizeOp op, PatternRewriter &rewriter) {
  OpT kernel = getPrivateKernel<OpT>(op.getInput(), op);
  qkernel::EncodingAttr encoding = kernel ? getEncoding(op) : nullptr;
  if (!encoding ||
      (encoding.isFixedPoint() && !qkernel::endsInIntegerSum(kernel)))
    return rewriter.notifyMatchFailure(op, "no kernel can do this rounding");
  rewriter.modifyOpInPlace(kernel, [&] {
    kernel.setOutputEncodingAttr(encoding);
    kernel->getResult(0).setType(op.getType());
  });
  rewriter.replaceOp(op, kernel->getResult(0));
  return success();
}

/// A dequantize reaches a residual late if a transpose lay between them.
template <typename OpT>
static LogicalResult fuseResidualDequantize(OpT op, PatternRewriter &rewriter) {
  std::optional<KernelInput> residual =
      op.getResidual() ? getStaticInput(op.getResidual()) : std::nullopt;
  if (!residual)
    return failure();
  rewriter.modifyOpInPlace(op, [&] {
    op.getResidualMutable().assign(residual->data);
    op.setResidualEncodingAttr(residual->encoding);
  });
  return success();
}

namespace {
struct FuseElementwise : OpInterfaceRewritePattern<linalg::LinalgOp> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;
  LogicalResult matchAndRewrite(linalg::LinalgOp op,
                                PatternRewriter &rewriter) const override {
    return success(succeeded(fuseResidual(op, rewriter)) ||
                   succeeded(fuseClamp(op, rewriter, /*mayMark=*/false)));
  }
};
} // namespace

void populateEpiloguePatterns(RewritePatternSet &patterns) {
  patterns.add<FuseElementwise>(patterns.getContext());
  patterns.add(fuseQuantize<EpilogueOpInterface>);
  patterns.add(fuseQuantize<qkernel::AvgPool2DOp>);
  patterns.add(fuseResidualDequantize<qkernel::LinearOp>);
  patterns.add(fuseResidualDequantize<qkernel::Conv2DOp>);
  patterns.add(fuseResidualDequantize<qkernel::MatmulOp>);
}

} // namespace mlir::qgraph
