//===- IntegerCopy.cpp - Moves integers instead of floats -----------------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Schemes/KernelBuilder.h"

namespace mlir::qgraph {

/// Also for a constant that was broadcast after its dequantize.
static std::optional<KernelInput> getCodes(OpBuilder &builder, Value value) {
  ViewChain chain = traceViews(value);
  std::optional<KernelInput> input = getStaticInput(chain.root);
  if (input)
    for (Operation *view : chain.ops)
      input->data = cloneView(builder, view, input->data);
  return input;
}

/// A pad, or an insertion into a filled tensor.
static Value buildPad(OpBuilder &builder, Operation *op,
                      const KernelInput &input) {
  Type type = getElementTypeOrSelf(input.data);
  auto value = static_cast<float>(getPaddingValue(op).value_or(0));
  Value filler = arith::ConstantIntOp::create(
      builder, op->getLoc(), type,
      APInt(type.getIntOrFloatBitWidth(),
            Grid::get(input.encoding).quantize(value),
            /*isSigned=*/true, /*implicitTrunc=*/true));
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return tensor::PadOp::create(
        builder, op->getLoc(), pad.getType().clone(type), input.data,
        pad.getMixedLowPad(), pad.getMixedHighPad(), filler);
  auto insert = cast<tensor::InsertSliceOp>(op);
  auto fill =
      linalg::FillOp::create(builder, op->getLoc(), filler,
                             createEmptyLike(builder, insert.getDest(), type));
  return tensor::InsertSliceOp::create(
      builder, op->getLoc(), input.data, fill.getResult(0),
      insert.getMixedOffsets(), insert.getMixedSizes(),
      insert.getMixedStrides());
}

static Value buildCopy(OpBuilder &builder, Operation *op, IRMapping &integers,
                       Type type) {
  if (isa<tensor::ConcatOp>(op)) {
    Value result = builder.clone(*op, integers)->getResult(0);
    result.setType(getTensorType(result).clone(type));
    return result;
  }
  if (getGatheredElements(op).empty()) {
    OpOperand *source = getViewedOperand(op);
    return cloneView(
        builder, op,
        integers.lookup(source ? source->get() : op->getOperand(0)));
  }
  auto gather = cast<linalg::GenericOp>(builder.clone(*op));
  for (tensor::ExtractOp element : getGatheredElements(gather)) {
    element.getTensorMutable().set(integers.lookup(Value(element.getTensor())));
    for (Operation *step = element; step != gather;
         step = step->user_begin()->getParentOp())
      step->getResult(0).setType(type);
  }
  setResultElementType(builder, gather, type);
  return gather.getResult(0);
}

/// Another matcher may give one of our kinds to ops of its own.
static bool isUpstream(const Layer &layer) {
  return llvm::all_of(layer.ops, [](Operation *op) {
    return isa_and_nonnull<linalg::LinalgDialect, tensor::TensorDialect>(
        op->getDialect());
  });
}

Value buildIntegerCopy(OpBuilder &builder, const Layer &layer) {
  if (!isUpstream(layer))
    return nullptr;
  qkernel::EncodingAttr encoding;
  for (const LayerOperand &operand : layer.operands) {
    Value value = operand.get();
    std::optional<KernelInput> input =
        getStaticInput(isConstant(value) ? getViewRoot(value) : value);
    if (!input || (encoding && encoding != input->encoding))
      return nullptr;
    encoding = input->encoding;
  }
  // A padding value between two codes is exact only if the reader rounds it.
  bool pads = isa<tensor::PadOp, tensor::InsertSliceOp>(layer.anchor);
  if (pads && getPaddingValue(layer.anchor) != 0.0 &&
      !hasSameScale(getEncoding(getOnlyQuantize(layer.result)), encoding))
    return nullptr;

  IRMapping integers;
  std::optional<KernelInput> input;
  for (const LayerOperand &operand : layer.operands) {
    input = getCodes(builder, operand.get());
    integers.map(operand.get(), input->data);
  }
  for (Operation *op : layer.ops) {
    Value codes = pads ? buildPad(builder, op, *input)
                       : buildCopy(builder, op, integers,
                                   getElementTypeOrSelf(input->data));
    integers.map(op->getResult(0), codes);
  }
  Value codes = integers.lookup(layer.result);
  codes.getDefiningOp()->setAttr(kLayerAttr, builder.getStringAttr(layer.name));
  return decode(builder, layer, codes, encoding);
}

/// extract(dequantize(q)) = dequantize(extract(q)).
static void decodeAfterReading(tensor::ExtractOp element, DequantizeOp source) {
  ImplicitLocOpBuilder b(element.getLoc(), element);
  SmallVector<Value> indices;
  for (int64_t axis : source.getAxes())
    indices.push_back(element.getIndices()[axis]);
  Value code =
      tensor::ExtractOp::create(b, source.getInput(), element.getIndices());
  Value scale = tensor::ExtractOp::create(b, source.getScale(), indices);
  Value zeroPoint;
  if (source.getZeroPoint())
    zeroPoint = tensor::ExtractOp::create(b, source.getZeroPoint(), indices);
  element.replaceAllUsesWith(
      decodeScalar(b, code, scale, zeroPoint, source.getIsUnsigned()));
  element.erase();
}

Value buildDecodingGather(OpBuilder &builder, const Layer &layer) {
  auto source = layer.operands.front().get().getDefiningOp<DequantizeOp>();
  if (!source || !isUpstream(layer))
    return nullptr;
  IRMapping copies;
  for (Operation *op : layer.ops)
    for (tensor::ExtractOp element : getExtracts(builder.clone(*op, copies)))
      if (element.getTensor() == source.getResult())
        decodeAfterReading(element, source);
  return copies.lookup(layer.result);
}

} // namespace mlir::qgraph
