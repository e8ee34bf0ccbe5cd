//===- TuneForCpu.cpp - Rewrites that only the CPU runtime gains from -----===//

#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Fuse/Fuse.h"
#include "Lowering/Kernels/Kernels.h"
#include "Lowering/Pass.h"
#include "Lowering/Reference/ScalarCode.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_TUNEFORCPU
#include "qgraph/LoweringPasses.h.inc"

static bool takesMaximum(Operation *op) {
  return containsOp(op, llvm::IsaPred<arith::MaximumFOp, arith::MaxNumFOp>);
}

/// A GELU divides by the root of 2, and would wait for the divider twice.
static void multiplyBeforeErf(math::ErfOp op) {
  auto quotient = op.getOperand().getDefiningOp<arith::DivFOp>();
  FloatAttr divisor;
  if (!quotient || !op.getType().isF32() ||
      !matchPattern(quotient.getRhs(), m_Constant(&divisor)))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  if (auto factor = float(1 / divisor.getValueAsDouble());
      std::isnormal(factor))
    op.setOperand(
        arith::MulFOp::create(b, quotient.getLhs(), createFloat(b, factor)));
}

/// The sum of a softmax that subtracts the maximum lies between 1 and its
/// length, so its reciprocal is safe.
static void multiplyByReciprocal(Operation *op) {
  std::optional<Layer> softmax = matchSoftmax(op);
  if (!softmax || llvm::none_of(softmax->ops, takesMaximum))
    return;
  auto last = softmax->result.getDefiningOp<linalg::GenericOp>();
  auto quotient =
      last
          ? last.getBlock()->back().getOperand(0).getDefiningOp<arith::DivFOp>()
          : nullptr;
  if (!quotient)
    return;
  ImplicitLocOpBuilder b(quotient.getLoc(), quotient);
  Value reciprocal =
      arith::DivFOp::create(b, createFloat(b, 1), quotient.getRhs());
  quotient.getResult().replaceAllUsesWith(
      arith::MulFOp::create(b, quotient.getLhs(), reciprocal));
}

/// Rows that generated code computes for nothing else are rounded while they
/// are in the cache.
static bool followsGeneratedCode(qkernel::QuantizeRowsOp op) {
  Value rows = op.getInput();
  while (getOnlyUse(rows) && isReshape(rows.getDefiningOp()))
    rows = rows.getDefiningOp()->getOperand(0);
  return getOnlyUse(rows) && rows.getDefiningOp<linalg::LinalgOp>() &&
         !getViewedOperand(rows.getDefiningOp());
}

/// Keys reach their product through a transpose that moves the innermost axis,
/// which is slow. The runtime lays them out faster as they were.
static void keepInnermostAxis(qkernel::MatmulOp op) {
  Value rhs = op.getRhs();
  auto collapse = rhs.getDefiningOp<tensor::CollapseShapeOp>();
  auto transpose =
      (collapse ? collapse.getSrc() : rhs).getDefiningOp<linalg::TransposeOp>();
  if (!transpose ||
      (collapse && collapse.getReassociationIndices().front().size() + 2 !=
                       transpose.getPermutation().size()))
    return;
  SmallVector<int64_t> order(transpose.getPermutation());
  auto last = int64_t(order.size()) - 1;
  if (order[last - 1] != last || op.getResidualEncodingAttr() ||
      op.getClampAttr())
    return;
  std::swap(order[last - 1], order[last]);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value stored =
      mergeLeadingAxes(b, createTranspose(b, transpose.getInput(), order));
  auto product = qkernel::PrefixMatmulOp::create(
      b, op.getType(), op.getLhs(), stored,
      b.createOrFold<tensor::DimOp>(stored, 1), op.getResidual(),
      /*transposed=*/true, op.getLhsEncodingAttr(), op.getRhsEncodingAttr(),
      op.getOutputEncodingAttr());
  product->setLoc(NameLoc::get(op.getLayerAttr(), op.getLoc()));
  op.getResult().replaceAllUsesWith(product);
  op.erase();
}

/// The encoding under which a kernel reads `use`, if it would take any.
static StringRef findEncodingName(OpOperand &use) {
  Operation *op = use.getOwner();
  auto kernel = dyn_cast<qkernel::EpilogueOpInterface>(op);
  if (kernel && kernel.getResidual() && &use == &kernel.getResidualMutable()[0])
    return "residual_encoding";
  if (use.getOperandNumber() == 0 && op->hasAttr("input_encoding") &&
      isa<qkernel::Conv2DOp, qkernel::LinearOp, qkernel::AvgPool2DOp,
          qkernel::MaxPool2DOp>(op))
    return "input_encoding";
  return "";
}

/// The tiles multiply unsigned bytes. Between two kernels nothing else sees the
/// codes, so they are stored that way, and need no copy to convert them.
static void storeUnsigned(Operation *producer) {
  if (!isa<qkernel::Conv2DOp, qkernel::LinearOp, qkernel::AvgPool2DOp>(
          producer))
    return;
  SmallVector<std::pair<Operation *, StringRef>> encodings = {
      {producer, "output_encoding"}};
  SmallVector<Value> pending = {producer->getResult(0)};
  while (!pending.empty()) {
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (StringRef name = findEncodingName(use); !name.empty())
        encodings.emplace_back(user, name);
      else if (readsElements(use) && !isReshape(user))
        return;
      if (isReshape(user) || isa<qkernel::MaxPool2DOp>(user))
        pending.push_back(user->getResult(0));
    }
  }
  auto isSignedByte = [](std::pair<Operation *, StringRef> place) {
    auto encoding =
        place.first->getAttrOfType<qkernel::EncodingAttr>(place.second);
    return encoding && encoding.getBits() == 8 && !encoding.isUnsigned() &&
           encoding.getMax() >= 0;
  };
  if (!llvm::all_of(encodings, isSignedByte))
    return;
  for (auto [op, name] : encodings) {
    auto old = op->getAttrOfType<qkernel::EncodingAttr>(name);
    op->setAttr(name,
                qkernel::EncodingAttr::get(
                    op->getContext(), old.getScale(), old.getZeroPoint() + 128,
                    old.getMin() + 128, old.getMax() + 128, 8, old.getDivide(),
                    old.getRounding()));
  }
}

/// Changes no result, but for the last bits of a softmax or a GELU.
static void tuneForCpu(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](linalg::LinalgOp op) {
    (void)fuseClamp(op, rewriter, /*mayMark=*/true);
  });
  function.walk(multiplyBeforeErf);
  function.walk(multiplyByReciprocal);
  function.walk([](qkernel::QuantizeRowsOp op) {
    if (followsGeneratedCode(op))
      expandKernel(op);
  });
  function.walk(keepInnermostAxis);
  function.walk(storeUnsigned);
}

template struct PassFromFunction<impl::TuneForCpuBase, tuneForCpu>;

} // namespace mlir::qgraph
