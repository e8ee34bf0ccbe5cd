//===- GuardNan.cpp - Failing a run in which NaN would vanish -------------===//
//
// Integers have no NaN, so one in an input would give plausible results. A
// check at every quantization would slow the kernels. But most ops pass NaN on,
// so a check moves up to the input, or to the last op that may have left the
// NaN out. Values computed from checked ones need no check, and most models get
// one for each float input.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Elementwise.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/WeightArguments.h"
#include "Lowering/Pass.h"
#include "Lowering/Reference/ElementMap.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_GUARDNAN
#include "qgraph/LoweringPasses.h.inc"

static bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value)) &&
         !isa<BaseMemRefType, VectorType>(value.getType());
}

/// Its result is the same for NaN and for some numbers.
static bool ordersOrRounds(Operation *op) {
  using P = arith::CmpFPredicate;
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return llvm::is_contained(
        {P::OGT, P::OGE, P::OLT, P::OLE, P::UGT, P::UGE, P::ULT, P::ULE},
        compare.getPredicate());
  return isa<arith::FPToSIOp, arith::FPToUIOp>(op);
}

static bool testsForNan(Operation *op) {
  auto compare = dyn_cast<arith::CmpFOp>(op);
  return isa<math::IsNaNOp>(op) ||
         (compare && (compare.getLhs() == compare.getRhs() ||
                      compare.getPredicate() == arith::CmpFPredicate::UNO ||
                      compare.getPredicate() == arith::CmpFPredicate::ORD));
}

/// Whether `op` makes a number of NaN, though the model does not ask for that.
static bool hidesNan(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return !quantize.getScale().getDefiningOp<DynamicScaleOp>();
  // An expert that a NaN score has not chosen gives zeros.
  if (op->hasAttr("output_encoding") || isa<qkernel::MoeOp>(op) ||
      op->hasAttr(qcall::kOnDeviceAttr))
    return true;
  if (op->getNumRegions() != 0 && !isa<linalg::LinalgOp>(op))
    return false;
  // torch-mlir spells ReLU6, which keeps NaN, with selects that do not.
  if (std::optional<Clamp> clamp = matchClamp(op))
    return !clamp->keepsNan() &&
           !containsOp(op, llvm::IsaPred<arith::MaxNumFOp, arith::MinNumFOp>);
  // Such as an argmax or a threshold.
  return llvm::any_of(op->getResults(),
                      [](Value result) {
                        return !holdsFloats(result) && !result.use_empty();
                      }) &&
         containsOp(op, ordersOrRounds) && !containsOp(op, testsForNan);
}

/// Whether the model may mean `op` to leave NaN out, as it does with padding,
/// or with the unused part of a cache.
static bool mayLeaveNanOut(Operation *op) {
  if (std::optional<Clamp> clamp = matchClamp(op))
    return !clamp->keepsNan();
  return containsOp(
      op,
      llvm::IsaPred<arith::SelectOp, arith::MaxNumFOp, arith::MinNumFOp,
                    tensor::ExtractOp, tensor::ExtractSliceOp, tensor::InsertOp,
                    tensor::InsertSliceOp, qkernel::PrefixMatmulOp,
                    qkernel::AttentionOp, RegionBranchOpInterface>);
}

/// The floats whose elements `op` reads.
static SmallVector<Value> getFloatSources(Operation *op) {
  SetVector<Value> sources;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!linalgOp || linalgOp.payloadUsesValueFromOperand(&operand))
      sources.insert(operand.get());
  getUsedValuesDefinedAbove(op->getRegions(), sources);
  return llvm::filter_to_vector(sources, holdsFloats);
}

static void assertNoNan(Value value, const Twine &message) {
  auto check = [&](ImplicitLocOpBuilder &b, ValueRange x) -> Value {
    Value isNumber =
        arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, x[0], x[0]);
    cf::AssertOp::create(b, isNumber, message.str());
    return isNumber;
  };
  ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  if (!isa<TensorType>(value.getType()))
    return (void)check(b, value);
  ElementMap(b, value).build(b.getI1Type(), check);
}

/// The ops of `function` in order, without the bodies of linalg ops.
static SmallVector<Operation *> getStructuredOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    return isa<RegionBranchOpInterface>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });
  return ops;
}

/// The earliest values from which NaN would surely reach an op that hides it.
static DenseSet<Value> findValuesToCheck(ArrayRef<Operation *> ops,
                                         bool hasCache) {
  SetVector<Value> reaching;
  for (Operation *op : llvm::make_filter_range(ops, hidesNan))
    reaching.insert_range(getFloatSources(op));
  DenseSet<Value> earliest;
  for (size_t next = 0; next < reaching.size(); ++next) {
    Operation *producer = reaching[next].getDefiningOp();
    // A step's products are far smaller than the keys and values they read.
    if (!producer || mayLeaveNanOut(producer) ||
        (hasCache && isa<qkernel::MatmulOp>(producer)))
      earliest.insert(reaching[next]);
    else
      reaching.insert_range(getFloatSources(producer));
  }
  return earliest;
}

static void guardNan(func::FuncOp function) {
  SmallVector<Operation *> ops = getStructuredOps(function);
  DenseSet<Value> needsCheck =
      findValuesToCheck(ops, overwritesState(function));
  // The values that may hold an input's NaN, despite the checks so far.
  DenseSet<Value> unchecked;
  auto checkOrFollow = [&](Value value, const Twine &message) {
    if (needsCheck.contains(value))
      assertNoNan(value, message);
    else if (holdsFloats(value))
      unchecked.insert(value);
  };
  for (BlockArgument input : function.getArguments())
    checkOrFollow(input, "input " + Twine(input.getArgNumber()) + " holds NaN");
  for (Operation *op : ops) {
    if (llvm::none_of(getFloatSources(op),
                      [&](Value source) { return unchecked.contains(source); }))
      continue;
    SmallVector<Value> values(op->getResults());
    if (isa<RegionBranchOpInterface>(op))
      for (Region &region : op->getRegions())
        llvm::append_range(values, region.getArguments());
    for (Value value : values)
      checkOrFollow(value, "an input holds NaN, or leads to it");
  }
}

template struct PassFromFunction<impl::GuardNanBase, guardNan>;

} // namespace mlir::qgraph
