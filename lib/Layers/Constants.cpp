//===- Constants.cpp - Reading and writing weights ------------------------===//

#include "Layers/Constants.h"
#include "Dialect/Common.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

SmallVector<int64_t> pick(ArrayRef<int64_t> values, ArrayRef<int64_t> indices) {
  return llvm::map_to_vector(indices, [&](int64_t i) { return values[i]; });
}

bool StridedView::variesOnlyAlong(ArrayRef<int64_t> axes) const {
  return llvm::all_of(llvm::seq<int64_t>(shape.size()), [&](int64_t axis) {
    return !variesAlong(axis) || llvm::is_contained(axes, axis);
  });
}

StridedView getViewAlong(ArrayRef<int64_t> shape, ArrayRef<int64_t> axes) {
  StridedView view{llvm::to_vector(shape), SmallVector<int64_t>(shape.size())};
  int64_t stride = 1;
  for (int64_t axis : llvm::reverse(axes)) {
    view.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return view;
}

SmallVector<int64_t>
StridedConstant::getStoredAxes(ArrayRef<int64_t> axes) const {
  SmallVector<int64_t> stored;
  for (int64_t axis : llvm::seq<int64_t>(shape.size()))
    if (variesAlong(axis) || llvm::is_contained(axes, axis))
      stored.push_back(axis);
  return stored;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::ExpandShapeOp, tensor::CollapseShapeOp,
                         tensor::CastOp>(op) &&
         isa<RankedTensorType>(op->getOperand(0).getType()) &&
         isa<RankedTensorType>(op->getResult(0).getType());
}

/// Whether each result element is computed once, from elements of the inputs.
static bool isSimpleMap(linalg::LinalgOp op) {
  return op.hasPureTensorSemantics() && op.getNumDpsInits() == 1 &&
         op.getNumReductionLoops() == 0 &&
         !op.payloadUsesValueFromOperand(op.getDpsInitOperand(0)) &&
         op.getIndexingMapsArray().back().isPermutation() &&
         llvm::all_of(op.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

OpOperand *getViewedOperand(Operation *op) {
  if (isReshape(op))
    return &op->getOpOperand(0);
  if (auto slice = dyn_cast_or_null<tensor::ExtractSliceOp>(op))
    return op->getNumOperands() == 1 ? &slice.getSourceMutable() : nullptr;
  auto copy = dyn_cast_or_null<linalg::LinalgOp>(op);
  if (!copy || !llvm::hasSingleElement(*copy.getBlock()) || !isSimpleMap(copy))
    return nullptr;
  auto yielded = dyn_cast<BlockArgument>(copy.getBlock()->back().getOperand(0));
  if (!yielded || yielded.getOwner() != copy.getBlock())
    return nullptr;
  return copy.getMatchingOpOperand(yielded);
}

/// The view of `operand`, re-indexed by the result of the elementwise `op`.
static StridedView viewOverResult(linalg::LinalgOp op, OpOperand *operand,
                                  const StridedView &source) {
  StridedView view = getViewAlong(getShape(op->getResult(0)), {});
  view.offset = source.offset;
  AffineMap resultMap = op.getIndexingMapsArray().back();
  for (auto [axis, expr] :
       llvm::enumerate(op.getMatchingIndexingMap(operand).getResults()))
    if (isa<AffineDimExpr>(expr))
      if (std::optional<unsigned> position = resultMap.getResultPosition(expr))
        view.strides[*position] = source.strides[axis];
  return view;
}

/// Fails where a reshape merges axes that are not contiguous.
static std::optional<StridedView> applyView(Operation *op,
                                            const StridedView &source) {
  if (auto copy = dyn_cast<linalg::LinalgOp>(op))
    return viewOverResult(copy, getViewedOperand(op), source);
  StridedView view = getViewAlong(getShape(op->getResult(0)), {});
  view.offset = source.offset;
  if (isa<tensor::CastOp>(op)) {
    view.strides = source.strides;
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    view.strides.clear();
    for (auto [axis, stride] : llvm::enumerate(source.strides)) {
      view.offset += stride * slice.getStaticOffset(axis);
      if (!dropped[axis])
        view.strides.push_back(stride * slice.getStaticStride(axis));
    }
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (auto [axis, group] :
         llvm::enumerate(expand.getReassociationIndices())) {
      int64_t stride = source.strides[axis];
      for (int64_t part : llvm::reverse(group)) {
        if (stride != 0 && ShapedType::isDynamic(view.shape[part]))
          return std::nullopt;
        view.strides[part] = stride;
        stride *= view.shape[part];
      }
    }
  } else {
    for (auto [axis, group] : llvm::enumerate(
             cast<tensor::CollapseShapeOp>(op).getReassociationIndices())) {
      std::optional<int64_t> next;
      for (int64_t part : llvm::reverse(group)) {
        if (source.shape[part] == 1)
          continue;
        if (next && source.strides[part] != *next)
          return std::nullopt;
        if (!next)
          view.strides[axis] = source.strides[part];
        next = source.strides[part] * std::max<int64_t>(source.shape[part], 1);
      }
    }
  }
  return view;
}

static StridedView getRootView(Value root) {
  if (!isa<RankedTensorType>(root.getType()))
    return {};
  ArrayRef<int64_t> shape = getShape(root);
  return getViewAlong(shape, llvm::to_vector(llvm::seq<int64_t>(shape.size())));
}

namespace {
struct ViewChain {
  Value root;
  /// From the root onwards.
  SmallVector<Operation *> ops;
  StridedView view;
};
} // namespace

/// With `throughAnnotations`, the root is not a value to read from.
static ViewChain traceViews(Value value, bool throughAnnotations = false) {
  SmallVector<Operation *> ops;
  for (;;) {
    if (auto annotate = value.getDefiningOp<AnnotateOp>();
        annotate && throughAnnotations) {
      value = annotate.getInput();
    } else if (OpOperand *source = getViewedOperand(value.getDefiningOp())) {
      ops.push_back(source->getOwner());
      value = source->get();
    } else {
      break;
    }
  }
  ViewChain chain{value, {}, getRootView(value)};
  if (SplatElementsAttr splat; matchPattern(value, m_Constant(&splat)))
    chain.view = getViewAlong(getShape(value), {});
  for (Operation *op : llvm::reverse(ops)) {
    if (std::optional<StridedView> view = applyView(op, chain.view)) {
      chain.view = *view;
      chain.ops.push_back(op);
    } else {
      chain = {op->getResult(0), {}, getRootView(op->getResult(0))};
    }
  }
  return chain;
}

Value getViewRoot(Value value) { return traceViews(value).root; }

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
