//===- Constants.cpp - Reading and writing weights ------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/ScalarProgram.h"
#include "Dialect/Common.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/DialectResourceBlobManager.h"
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

static bool hasStaticShapes(Operation *op) {
  return getTensorType(op->getResult(0)).hasStaticShape() &&
         llvm::all_of(op->getOperands(), [](Value operand) {
           return getTensorType(operand).hasStaticShape();
         });
}

static bool isStaticPad(tensor::PadOp pad) {
  auto isNegative = [](int64_t amount) { return amount < 0; };
  return pad->getNumOperands() == 1 && hasStaticShapes(pad) &&
         pad.getConstantPaddingValue() &&
         llvm::none_of(pad.getStaticLow(), isNegative) &&
         llvm::none_of(pad.getStaticHigh(), isNegative);
}

bool isConstant(Value value) {
  // The bound keeps this query, and evaluation, cheap on any graph.
  constexpr unsigned kMaxOps = 256;
  SmallVector<Value> pending = {value};
  // Breadth first meets a product before it has gone far up a residual chain.
  for (size_t next = 0, visited = 0; next < pending.size(); ++next) {
    Operation *op = pending[next].getDefiningOp();
    if (!op || visited == kMaxOps)
      return false;
    visited += op->getNumOperands() != 0;
    if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op)) {
      if (isSimpleReduction(linalgOp))
        pending.push_back(linalgOp.getDpsInits().front());
      else if (!isSimpleMap(linalgOp))
        return false;
      if (!llvm::all_of(*linalgOp.getBlock(),
                        [](Operation &step) {
                          return isa<linalg::IndexOp, tensor::ExtractOp>(
                                     step) ||
                                 isEvaluable(&step);
                        }) ||
          (linalgOp.hasIndexSemantics() &&
           !getTensorType(op->getResult(0)).hasStaticShape()))
        return false;
      llvm::append_range(pending, linalgOp.getDpsInputs());
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *captured) {
        pending.push_back(captured->get());
      });
    } else if (OpOperand *source = getViewedOperand(op)) {
      pending.push_back(source->get());
    } else if (auto pad = dyn_cast<tensor::PadOp>(op)) {
      if (!isStaticPad(pad))
        return false;
      pending.append({pad.getSource(), pad.getConstantPaddingValue()});
    } else if (isa<AnnotateOp, DequantizeOp, ReconstructOp>(op) ||
               isEvaluable(op) ||
               (isa<tensor::ConcatOp>(op) && hasStaticShapes(op))) {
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

StridedConstant requireConstant(Value value) {
  std::optional<StridedConstant> constant = readConstant(value);
  if (!constant)
    llvm::reportFatalInternalError("expected a readable constant");
  return *constant;
}

std::optional<StridedConstant> readOverResult(linalg::LinalgOp op,
                                              OpOperand *operand) {
  std::optional<StridedConstant> constant = readConstant(operand->get());
  if (!constant)
    return std::nullopt;
  return StridedConstant{viewOverResult(op, operand, *constant),
                         constant->elements};
}

/// An elementwise op on uniform inputs has a uniform result.
static std::optional<double> computeUniform(linalg::LinalgOp op) {
  if (!op || !isSimpleMap(op) || op.hasIndexSemantics() ||
      llvm::is_contained(getShape(op->getResult(0)), 0))
    return std::nullopt;
  SmallVector<double> inputs;
  for (Value input : op.getDpsInputs()) {
    std::optional<double> uniform = readUniform(input);
    if (!uniform)
      return std::nullopt;
    inputs.push_back(*uniform);
  }
  auto program = ScalarProgram::compile(op, getYielded(op));
  if (!program)
    return std::nullopt;
  for (auto [index, input] : llvm::enumerate(inputs))
    program->setInput(index, input);
  return program->run();
}

std::optional<double> readUniform(Value value) {
  if (!isConstant(value))
    return std::nullopt;
  ViewChain chain = traceViews(value, /*throughAnnotations=*/true);
  if (!chain.view.variesOnlyAlong({}))
    return computeUniform(getViewRoot(value).getDefiningOp<linalg::LinalgOp>());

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
  std::string key = (kResourcePrefix + name).str();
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
