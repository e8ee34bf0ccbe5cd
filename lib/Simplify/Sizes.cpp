//===- Sizes.cpp - Limits and assumptions on sizes ------------------------===//

#include "Dialect/Common.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::qgraph {

LogicalResult verifySizeLimits(ModuleOp module) {
  constexpr uint64_t kMaxElements = uint64_t{1} << 32;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes()) {
      auto tensor = dyn_cast<RankedTensorType>(type);
      uint64_t elements = 1;
      for (int64_t size : tensor ? tensor.getShape() : ArrayRef<int64_t>())
        if (ShapedType::isStatic(size))
          elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
      if (elements > kMaxElements)
        return emitError(op->getLoc()) << type << " exceeds the limit of "
                                       << kMaxElements << " elements";
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

namespace {
/// Emits the assertions of one op, just before it.
struct SizeChecker {
  explicit SizeChecker(Operation *op) : op(op), b(op->getLoc(), op) {}

  OpFoldResult size(Value tensor, int64_t axis) {
    return tensor::getMixedSize(b, op->getLoc(), tensor, axis);
  }
  Value value(OpFoldResult size) {
    return getValueOrCreateConstantIndexOp(b, op->getLoc(), size);
  }
  OpFoldResult product(ArrayRef<OpFoldResult> sizes) {
    Value result = value(b.getIndexAttr(1));
    for (OpFoldResult factor : sizes)
      result = b.createOrFold<arith::MulIOp>(result, value(factor));
    return getAsOpFoldResult(result);
  }

  void expectEqual(OpFoldResult x, OpFoldResult y, const Twine &what) {
    if (isEqualConstantIntOrValue(x, y))
      return;
    std::optional<int64_t> fixed =
        getConstantIntValue(isa<Attribute>(x) ? x : y);
    std::string message = "the input shapes do not fit '" +
                          op->getName().getStringRef().str() + "'";
    if (auto name = op->getLoc()->findInstanceOf<NameLoc>())
      message += " in '" + name.getName().str() + "'";
    message += ": " + what.str() +
               (fixed ? " must be " + std::to_string(*fixed)
                      : " must equal that of another operand");
    cf::AssertOp::create(
        b,
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, value(x), value(y)),
        message);
  }

  void visit(linalg::LinalgOp linalgOp) {
    if (!linalgOp.hasPureTensorSemantics())
      return;
    for (unsigned loop : llvm::seq(linalgOp.getNumLoops())) {
      SmallVector<std::pair<Value, unsigned>> dims;
      linalgOp.mapIterationSpaceDimToAllOperandDims(loop, dims);
      for (size_t i = 1; i < dims.size(); ++i)
        expectEqual(size(dims[i - 1].first, dims[i - 1].second),
                    size(dims[i].first, dims[i].second),
                    "the extent of loop " + Twine(loop));
    }
  }

  void visit(tensor::CastOp cast) {
    for (auto [axis, extent] : llvm::enumerate(getShape(cast)))
      if (ShapedType::isStatic(extent))
        expectEqual(size(cast.getSource(), int64_t(axis)),
                    b.getIndexAttr(extent), "the size of axis " + Twine(axis));
  }

  void visit(tensor::ConcatOp concat) {
    for (int64_t axis : llvm::seq(concat.getRank()))
      for (Value input : concat.getInputs().drop_front())
        if (axis != int64_t(concat.getDim()))
          expectEqual(size(concat.getInputs().front(), axis), size(input, axis),
                      "the size of axis " + Twine(axis));
  }

  void visit(tensor::ExpandShapeOp expand) {
    SmallVector<OpFoldResult> sizes = expand.getMixedOutputShape();
    for (auto [axis, group] : llvm::enumerate(expand.getReassociationIndices()))
      expectEqual(size(expand.getSrc(), int64_t(axis)),
                  product(ArrayRef(sizes).slice(group.front(), group.size())),
                  "the size of axis " + Twine(axis));
  }

  /// Only a static result can lose its check before lowering.
  void visit(tensor::ReshapeOp reshape) {
    if (getTensorType(reshape).hasStaticShape())
      expectEqual(
          product(tensor::getMixedSizes(b, op->getLoc(), reshape.getSource())),
          b.getIndexAttr(getTensorType(reshape).getNumElements()),
          "the number of elements");
  }

  Operation *op;
  ImplicitLocOpBuilder b;
};
} // namespace

static bool hasDynamicSizes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return llvm::none_of(types, llvm::IsaPred<UnrankedTensorType>) &&
         llvm::any_of(types, [](Type type) {
           auto tensor = dyn_cast<RankedTensorType>(type);
           return tensor && !tensor.hasStaticShape();
         });
}

/// A refined type reaches the ops before the one that justified it, so the
/// assertion must run before those too.
static void hoistAssertions(Block &block) {
  Operation *firstOther = nullptr;
  DenseSet<Operation *> others;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool isScalar = isa<cf::AssertOp>(op) ||
                    (isMemoryEffectFree(&op) && op.getNumRegions() == 0 &&
                     op.getNumResults() == 1 &&
                     op.getResult(0).getType().isIntOrIndexOrFloat());
    if (!isScalar || llvm::any_of(op.getOperands(), [&](Value operand) {
          return others.contains(operand.getDefiningOp());
        })) {
      others.insert(&op);
      firstOther = firstOther ? firstOther : &op;
    } else if (firstOther) {
      op.moveBefore(firstOther);
    }
  }
}

namespace {
/// Gives a size that is known already. Each is the operand of a cast, which
/// keeps it alive.
struct ReuseKnownSize : OpRewritePattern<tensor::DimOp> {
  using Sizes = DenseMap<std::pair<Value, int64_t>, Operation *>;

  ReuseKnownSize(MLIRContext *context, const Sizes &known)
      : OpRewritePattern(context, /*benefit=*/2), known(known) {}

  LogicalResult matchAndRewrite(tensor::DimOp op,
                                PatternRewriter &rewriter) const override {
    Operation *holder =
        known.lookup({op.getSource(), op.getConstantIndex().value_or(-1)});
    if (!holder || holder->getOperand(0) == op ||
        !holder->getBlock()->findAncestorOpInBlock(*op))
      return failure();
    rewriter.replaceOp(op, holder->getOperand(0));
    return success();
  }

  const Sizes &known;
};
} // namespace

/// Rewrites sizes in terms of those of the arguments. Taken in program order,
/// each stops at the one before; else each would go through the whole model.
static void resolveSizes(ModuleOp module) {
  MLIRContext *context = module.getContext();
  ReuseKnownSize::Sizes known;
  RewritePatternSet patterns(context);
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, context);
  patterns.add<ReuseKnownSize>(context, known);
  FrozenRewritePatternSet frozen(std::move(patterns));

  SmallVector<tensor::DimOp> sizes;
  module.walk([&](tensor::DimOp op) {
    if (op.getConstantIndex() && !op->use_empty())
      sizes.push_back(op);
  });
  SmallVector<Operation *> holders;
  for (tensor::DimOp op : sizes) {
    std::pair<Value, int64_t> key(op.getSource(), *op.getConstantIndex());
    OpBuilder builder(context);
    builder.setInsertionPointAfter(op);
    holders.push_back(UnrealizedConversionCastOp::create(
        builder, op.getLoc(), op.getType(), op.getResult()));
    (void)applyOpPatternsGreedily(
        {op}, frozen,
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
    known[key] = holders.back();
  }
  known.clear();
  for (Operation *holder : holders)
    holder->erase();
  mergeDuplicates(module);
  (void)applyPatternsGreedily(module, frozen);
  mergeDuplicates(module);
}

void assertDynamicSizes(ModuleOp module) {
  if (!containsOp(module, hasDynamicSizes))
    return;
  module.walk([&](Operation *op) {
    if (!hasDynamicSizes(op))
      return;
    TypeSwitch<Operation *>(op)
        .Case<linalg::LinalgOp, tensor::CastOp, tensor::ConcatOp,
              tensor::ExpandShapeOp, tensor::ReshapeOp>(
            [&](auto typed) { SizeChecker(op).visit(typed); });
  });

  // In terms of the arguments' sizes, no later refinement of a type can fold an
  // assertion away, and most are trivial or repeated.
  resolveSizes(module);
  DenseSet<std::pair<Block *, Value>> asserted;
  SetVector<Block *> blocks;
  module.walk([&](cf::AssertOp op) {
    blocks.insert(op->getBlock());
    if (!asserted.insert({op->getBlock(), op.getArg()}).second)
      op.erase();
  });
  for (Block *block : blocks)
    hoistAssertions(*block);
}

} // namespace mlir::qgraph
