//===- Constants.cpp - Reading and writing weights ------------------------===//

#include "Layers/Constants.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

SmallVector<int64_t>
StridedConstant::getStoredAxes(ArrayRef<int64_t> axes) const {
  SmallVector<int64_t> stored;
  for (int64_t axis : llvm::seq<int64_t>(shape.size()))
    if (variesAlong(axis) || llvm::is_contained(axes, axis))
      stored.push_back(axis);
  return stored;
}

StridedView getConstantView(Value value) {
  return traceViews(value, /*throughAnnotations=*/true).view;
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

bool isConstant(Value value) {
  // The bound keeps this query, and evaluation, cheap on any graph.
  constexpr unsigned kMaxOps = 128;
  SmallVector<Value> pending = {value};
  for (unsigned visited = 0; !pending.empty(); ++visited) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || visited == kMaxOps)
      return false;
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      if (!isSimpleMap(linalgOp) ||
          !llvm::all_of(*linalgOp.getBlock(),
                        [](Operation &step) { return isEvaluable(&step); }))
        return false;
      llvm::append_range(pending, linalgOp.getDpsInputs());
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
        pending.push_back(captured->get());
      });
    } else if (OpOperand *source = getViewedOperand(op)) {
      pending.push_back(source->get());
    } else if (isa<AnnotateOp, DequantizeOp>(op) || isEvaluable(op)) {
      llvm::append_range(pending, op->getOperands());
    } else {
      return false;
    }
  }
  return true;
}

std::optional<StridedConstant> readConstant(Value value) {
  ViewChain chain = traceViews(value);
  std::optional<Elements> elements = evaluate(chain.root);
  if (!elements)
    return std::nullopt;
  return StridedConstant{chain.view, *elements};
}

std::optional<StridedConstant> readOverResult(linalg::LinalgOp op,
                                              OpOperand *operand) {
  std::optional<StridedConstant> constant = readConstant(operand->get());
  if (!constant)
    return std::nullopt;
  return StridedConstant{viewOverResult(op, operand, *constant),
                         constant->elements};
}

std::optional<double> readUniform(Value value) {
  if (!isConstant(value) || !getConstantView(value).variesOnlyAlong({}))
    return std::nullopt;
  std::optional<StridedConstant> constant = readConstant(value);
  if (!constant || llvm::is_contained(constant->shape, 0))
    return std::nullopt;
  return constant->elements[constant->offset];
}

std::optional<QuantizedConstant> readQuantizedConstant(Value value) {
  ViewChain chain = traceViews(value);
  auto op = chain.root.getDefiningOp<DequantizeOp>();
  if (!op)
    return std::nullopt;
  auto read = [&](Value parameter) -> std::optional<StridedConstant> {
    std::optional<Elements> elements =
        parameter ? evaluate(parameter) : Elements({0.0});
    std::optional<StridedView> view = getViewAlong(
        getShape(op), parameter ? op.getAxes() : ArrayRef<int64_t>());
    for (Operation *step : chain.ops)
      view = view ? applyView(step, *view) : std::nullopt;
    if (!elements || !view)
      return std::nullopt;
    return StridedConstant{*view, *elements};
  };
  std::optional<Elements> codes = evaluate(op.getInput());
  std::optional<StridedConstant> scales = read(op.getScale());
  std::optional<StridedConstant> zeroPoints = read(op.getZeroPoint());
  if (!codes || !scales || !zeroPoints)
    return std::nullopt;
  return QuantizedConstant{op, {chain.view, *codes}, *scales, *zeroPoints};
}

std::optional<ArrayRef<char>> getStoredBytes(Attribute attribute) {
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute))
    return dense.getRawData();
  auto resource = dyn_cast<DenseResourceElementsAttr>(attribute);
  if (!resource || !resource.getRawHandle().getBlob() ||
      !resource.getElementType().isIntOrFloat())
    return std::nullopt;
  ArrayRef<char> bytes = resource.getData();
  uint64_t size = llvm::SaturatingMultiply<uint64_t>(
      resource.getNumElements(),
      llvm::divideCeil(resource.getType().getElementTypeBitWidth(), 8));
  if (bytes.size() < size)
    return std::nullopt;
  return bytes.take_front(size);
}

LogicalResult verifyHasValues(Operation *root, StringRef purpose) {
  WalkResult result = root->walk([&](arith::ConstantOp op) {
    auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
    if (!resource || getStoredBytes(resource))
      return WalkResult::advance();
    // Folding erases the location of a constant, but not that of its reader.
    Location loc = isa<UnknownLoc>(op.getLoc()) && !op->use_empty()
                       ? op->user_begin()->getLoc()
                       : op.getLoc();
    emitError(loc) << "the values of '" << resource.getRawHandle().getKey()
                   << "' are "
                   << (resource.getRawHandle().getBlob() ? "truncated"
                                                         : "elided")
                   << ", but " << purpose << " needs them";
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

Value createConstant(OpBuilder &builder, Location loc, RankedTensorType type,
                     ArrayRef<char> bytes, const Twine &name) {
  constexpr int64_t kMaxInlineElements = 64;
  if (type.getNumElements() <= kMaxInlineElements)
    return arith::ConstantOp::create(
        builder, loc, DenseElementsAttr::getFromRawBuffer(type, bytes));
  std::string key = "q_" + name.str();
  std::replace_if(
      key.begin(), key.end(),
      [](char c) { return !llvm::isAlnum(c) && c != '.'; }, '_');
  return arith::ConstantOp::create(
      builder, loc,
      DenseResourceElementsAttr::get(
          type, key,
          HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, /*align=*/16)));
}

} // namespace mlir::qgraph
