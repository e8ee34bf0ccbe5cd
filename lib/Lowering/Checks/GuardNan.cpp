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
#include "Dialect/State.h"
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
      op, llvm::IsaPred<arith::SelectOp, arith::MaxNumFOp, arith::MinNumFOp,
                        tensor::ExtractOp, tensor::ExtractSliceOp,
                        tensor::InsertOp, tensor::InsertSliceOp,
                        qkernel::PrefixMatmulOp, RegionBranchOpInterface>);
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
  ElementMap(b, b.getLoc(), value).build(b.getI1Type(), check);
}

namespace {
class NanGuard {
public:
  explicit NanGuard(func::FuncOp function);

  void insertChecks();

private:
  /// Marks the values before `op` from which NaN would surely reach it.
  void findSources(Operation *op);
  void visit(Value value, bool mayHoldNan, const Twine &message);

  func::FuncOp function;
  /// In order, without the bodies of linalg ops.
  SmallVector<Operation *> ops;
  DenseSet<Value> visited, needsCheck;
  /// The values that may hold an input's NaN, despite the checks so far.
  DenseSet<Value> suspects;
};
} // namespace

NanGuard::NanGuard(func::FuncOp function) : function(function) {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    if (hidesNan(op))
      findSources(op);
    return isa<RegionBranchOpInterface>(op) ? WalkResult::advance()
                                            : WalkResult::skip();
  });
}

void NanGuard::findSources(Operation *op) {
  for (SmallVector<Value> pending = getFloatSources(op); !pending.empty();) {
    Value value = pending.pop_back_val();
    if (!visited.insert(value).second)
      continue;
    Operation *producer = value.getDefiningOp();
    // A step's products are far smaller than the keys and values they read.
    if (!producer || mayLeaveNanOut(producer) ||
        (isa<qkernel::MatmulOp>(producer) && overwritesState(function)))
      needsCheck.insert(value);
    else
      llvm::append_range(pending, getFloatSources(producer));
  }
}

void NanGuard::visit(Value value, bool mayHoldNan, const Twine &message) {
  if (!mayHoldNan || !holdsFloats(value))
    return;
  if (needsCheck.contains(value))
    assertNoNan(value, message);
  else
    suspects.insert(value);
}

void NanGuard::insertChecks() {
  for (BlockArgument input : function.getArguments())
    visit(input, true, "input " + Twine(input.getArgNumber()) + " holds NaN");
  for (Operation *op : ops) {
    bool readsSuspect = llvm::any_of(getFloatSources(op), [&](Value source) {
      return suspects.contains(source);
    });
    SmallVector<Value> values(op->getResults());
    if (isa<RegionBranchOpInterface>(op))
      for (Region &region : op->getRegions())
        llvm::append_range(values, region.getArguments());
    for (Value value : values)
      visit(value, readsSuspect, "an input holds NaN, or leads to it");
  }
}

namespace {
struct GuardNanPass : impl::GuardNanBase<GuardNanPass> {
  void runOnEntry(func::FuncOp function) override {
    NanGuard(function).insertChecks();
  }
};
} // namespace

} // namespace mlir::qgraph
