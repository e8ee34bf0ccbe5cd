//===- WidenHalf.cpp - f16 and bf16 arithmetic in f32 ---------------------===//
//
// Each half-precision value gets an f32 counterpart, its wide value. Arithmetic
// is retyped in place, and a truncf stands for its old result. An op that only
// moves data stays, and a copy of it moves the wide values. Whichever of the
// two nothing reads is dead code.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Elementwise.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Import/Quantized/Conversions.h"
#include "Import/Quantized/Import.h"
#include "Layers/Windows.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qgraph {

/// Whether `type` is f16 or bf16, or a ranked tensor of either.
static bool isHalf(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    type = tensor.getElementType();
  return type.isF16() || type.isBF16();
}

static bool touchesHalf(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isHalf) ||
         llvm::any_of(op->getResultTypes(), isHalf);
}

static bool isOnTensors(Operation *op) {
  auto isSupported = [](Type type) {
    return !isa<ShapedType>(type) || isa<RankedTensorType>(type);
  };
  return llvm::all_of(op->getOperandTypes(), isSupported) &&
         llvm::all_of(op->getResultTypes(), isSupported);
}

/// PyTorch widens the operands of a product with a bias, and narrows the
/// result. A widened weight alone says only how it is stored.
static bool isWidenedActivation(Value value) {
  Value narrow = getWidened(getViewRoot(value).getDefiningOp());
  return narrow && isHalf(narrow.getType()) && !isConstant(narrow);
}

static bool isHalfProduct(Operation *candidate) {
  auto op = dyn_cast<linalg::LinalgOp>(candidate);
  return op && isOnTensors(op) && op.getNumDpsInputs() >= 2 &&
         op.getNumReductionLoops() != 0 &&
         !op.getBlock()->getOps<arith::MulFOp>().empty() &&
         (touchesHalf(op) ||
          llvm::any_of(op.getDpsInputs(), isWidenedActivation));
}

static bool isArithmetic(Operation *op) {
  return isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) &&
         touchesHalf(op);
}

/// Whether `op` means the same for any float type, given a fitting body.
static bool isRetypable(Operation *op) {
  return isOnTensors(op) &&
         (isArithmetic(op) ||
          isa<linalg::LinalgOp, linalg::SoftmaxOp, arith::SelectOp, scf::ForOp,
              scf::IfOp, scf::IndexSwitchOp, scf::WhileOp,
              scf::ExecuteRegionOp>(op) ||
          (isa_and_nonnull<tensor::TensorDialect>(op->getDialect()) &&
           !isa<tensor::BitcastOp>(op) && op->getNumResults() == 1 &&
           isHalf(op->getResult(0).getType())));
}

/// Whether `op` only copies half-precision elements, so that it may run twice.
static bool onlyMoves(Operation *op) {
  return !isa<linalg::SoftmaxOp>(op) &&
         !isa_and_nonnull<scf::SCFDialect>(op->getDialect()) &&
         isMemoryEffectFree(op) && llvm::all_of(op->getResultTypes(), isHalf) &&
         !containsOp(op, isArithmetic);
}

/// The tensor of which `op` overwrites a part, or null.
static Value getUpdated(Operation *op) {
  return isa_and_nonnull<tensor::InsertSliceOp, tensor::InsertOp>(op)
             ? op->getOperand(1)
             : nullptr;
}

/// A max pool may start from the lowest number of its type, and be padded with
/// it. That only stands for minus infinity, which is the same in every type.
static void startMaxPoolFromInfinity(linalg::LinalgOp op) {
  if (!touchesHalf(op) || !op.hasPureTensorSemantics() ||
      op.getNumDpsInits() != 1 || op.getNumReductionLoops() == 0 ||
      !llvm::hasNItems(*op.getBlock(), 2) ||
      !isa<arith::MaximumFOp, arith::MaxNumFOp>(op.getBlock()->front()) ||
      !isa<RankedTensorType>(op->getOperand(0).getType()) ||
      !analyzeWindows(op))
    return;
  OpOperand &input = op->getOpOperand(0), &init = *op.getDpsInitOperand(0);
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(init.get()));
  if (!type || type != getElementTypeOrSelf(input.get()))
    return;
  double lowest =
      -APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
  if (readUniform(init.get()) != lowest)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value infinity =
      arith::ConstantOp::create(b, b.getFloatAttr(type, -INFINITY));
  init.set(linalg::FillOp::create(b, infinity, init.get()).getResult(0));
  auto pad = input.get().getDefiningOp<tensor::PadOp>();
  if (getPaddingValue(pad) == lowest) {
    pad = cast<tensor::PadOp>(b.clone(*pad));
    pad.getBody()->back().setOperand(0, infinity);
    input.set(pad);
  }
}

namespace {
class Widener {
public:
  explicit Widener(MLIRContext *context) : builder(context) {}

  void visitRegions(Operation *op) {
    auto noteStored = [&](ValueRange values) {
      for (Value value : values)
        if (isHalf(value.getType()) && !wideValues.contains(value))
          stored.insert(value);
    };
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        noteStored(block.getArguments());
        for (Operation *nested :
             llvm::to_vector(llvm::make_pointer_range(block))) {
          visit(nested);
          noteStored(nested->getResults());
        }
      }
    }
  }

private:
  void visit(Operation *op) {
    if (!touchesHalf(op) || !isRetypable(op))
      visitRegions(op);
    else if (onlyMoves(op))
      visitMovement(op);
    else if (!cancelCast(op))
      widen(op);
  }

  void visitMovement(Operation *op) {
    Value updated = getUpdated(op);
    auto reads =
        llvm::make_filter_range(op->getOpOperands(), [](OpOperand &use) {
          return isHalf(use.get().getType()) && readsElements(use) &&
                 isa<RankedTensorType>(use.get().getType());
        });
    bool isStored =
        updated ? updatesStored(updated)
                : !reads.empty() && llvm::all_of(reads, [&](OpOperand &use) {
                    return stored.contains(use.get());
                  });
    if (isStored) {
      stored.insert_range(op->getResults());
      // A part of an argument is widened, rather than all of it. A weight or a
      // table is read from its wide value, which can be quantized.
      if (updated || isa<tensor::GatherOp>(op) ||
          (isa<tensor::ExtractOp, tensor::ExtractSliceOp>(op) &&
           !isConstant(op->getOperand(0))))
        return;
    }
    builder.setInsertionPoint(op);
    Operation *copy = builder.clone(*op);
    widen(copy);
    for (auto [narrow, wide] : llvm::zip(op->getResults(), copy->getResults()))
      wideValues[narrow] = wide;
  }

  /// A cast between half precision and f32 has nothing left to do.
  bool cancelCast(Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return false;
    Value input = op->getOperand(0), result = op->getResult(0);
    if (input.getType().isF32()) {
      wideValues[result] = input;
      return true;
    }
    if (!result.getType().isF32())
      return false;
    result.replaceAllUsesWith(getWide(input));
    return true;
  }

  /// Retypes `op` in place, with its regions.
  void widen(Operation *op) {
    // A tensor that a loop or branch only updates, such as a cache, stays in
    // half precision: as its result, its init, its block argument and what it
    // yields.
    DenseSet<Value> keptValues;
    DenseSet<OpOperand *> keptUses;
    for (OpResult result : op->getResults()) {
      if (!isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp>(op) ||
          !updatesStored(result))
        continue;
      keptValues.insert(result);
      for (Region &region : op->getRegions())
        keptUses.insert(
            &region.front().back().getOpOperand(result.getResultNumber()));
      if (auto loop = dyn_cast<scf::ForOp>(op)) {
        keptValues.insert(
            loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(result)));
        keptUses.insert(loop.getTiedLoopInit(result));
      }
    }
    auto widenOperands = [&](Operation *user) {
      for (OpOperand &use : user->getOpOperands())
        if (!keptUses.contains(&use))
          use.set(getWide(use.get()));
    };
    auto retypeAll = [&](ValueRange values) {
      for (Value value : values)
        if (!keptValues.contains(value))
          retype(value);
    };
    widenOperands(op);
    for (Region &region : op->getRegions())
      retypeAll(region.getArguments());
    visitRegions(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (block.hasNoSuccessors())
          widenOperands(&block.back());
    retypeAll(op->getResults());
  }

  /// Makes `value` f32, and gives its readers a half-precision stand-in.
  void retype(Value value) {
    if (!isHalf(value.getType()))
      return;
    Type half = getElementTypeOrSelf(value), wide = builder.getF32Type();
    if (auto tensor = dyn_cast<RankedTensorType>(value.getType()))
      wide = tensor.clone(wide);
    value.setType(wide);
    auto uses = llvm::to_vector(llvm::make_pointer_range(value.getUses()));
    if (uses.empty())
      return;
    builder.setInsertionPointAfterValue(value);
    Value narrow = createCast(builder, value, half);
    wideValues[narrow] = value;
    for (OpOperand *use : uses)
      use->set(narrow);
  }

  Value getWide(Value value) {
    if (!isHalf(value.getType()))
      return value;
    Value &wideValue = wideValues[value];
    if (wideValue)
      return wideValue;
    builder.setInsertionPointAfterValue(value);
    Type f32 = builder.getF32Type();
    // Matchers know a splat by its attribute.
    if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
      wideValue = arith::ConstantOp::create(
          builder, value.getLoc(),
          DenseElementsAttr::get(
              splat.getType().clone(f32),
              splat.getSplatValue<APFloat>().convertToFloat()));
    else
      wideValue = createCast(builder, value, f32);
    return wideValue;
  }

  /// Whether `value` is stored data with parts overwritten, as a key-value
  /// cache is, perhaps in loops and branches that are yet to be visited.
  bool updatesStored(Value value, unsigned depth = 0) const {
    constexpr unsigned kMaxDepth = 8;
    while (!stored.contains(value)) {
      Value updated = getUpdated(value.getDefiningOp());
      if (!updated)
        break;
      value = updated;
    }
    if (stored.contains(value))
      return !isConstant(value);
    if (depth == kMaxDepth)
      return false;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
      OpOperand *init = loop ? loop.getTiedLoopInit(argument) : nullptr;
      return init && updatesStored(init->get(), depth + 1);
    }
    auto result = cast<OpResult>(value);
    return isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp>(result.getOwner()) &&
           llvm::all_of(result.getOwner()->getRegions(), [&](Region &region) {
             return updatesStored(
                 region.front().back().getOperand(result.getResultNumber()),
                 depth + 1);
           });
  }

  OpBuilder builder;
  DenseMap<Value, Value> wideValues;
  /// The values that were never wide: arguments, weights, and copies of them.
  DenseSet<Value> stored;
};
} // namespace

void widenHalfPrecision(ModuleOp module) {
  if (!containsOp(module, isHalfProduct))
    return;
  module.walk(startMaxPoolFromInfinity);
  Widener(module.getContext()).visitRegions(module);
}

} // namespace mlir::qgraph
