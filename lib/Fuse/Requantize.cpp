//===- Requantize.cpp - Moves and drops quantize ops ----------------------===//

#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Analysis/Queries.h"
#include "Analysis/Views.h"
#include "Fuse/Fuse.h"
#include "Schemes/Encodings.h"

namespace mlir::qgraph {

using qkernel::EncodingAttr;

/// quantize(view(x)) = view(quantize(x)), which moves a quarter of the bytes
/// and brings the quantize to the kernel that produces x.
static LogicalResult hoistQuantize(QuantizeOp op, PatternRewriter &rewriter) {
  Operation *view = op.getInput().getDefiningOp();
  OpOperand *source = getViewedOperand(view);
  if (!op.getAxes().empty() || !source || !getOnlyUse(op.getInput()) ||
      !isa<RankedTensorType>(source->get().getType()))
    return rewriter.notifyMatchFailure(op, "not per-tensor on a private view");
  // Before a slice there is more to convert, so it must be free.
  if (isa<tensor::ExtractSliceOp>(view)) {
    Value root = skipPrivateViews(source->get());
    if (!root.hasOneUse() ||
        !root.getDefiningOp<qkernel::EpilogueOpInterface>())
      return rewriter.notifyMatchFailure(op, "no kernel can take it");
  }
  rewriter.replaceOp(
      op, cloneView(rewriter, view, cloneOnto(rewriter, op, source->get())));
  return success();
}

static bool isWithin(EncodingAttr inner, EncodingAttr outer) {
  return inner && inner.getMin() >= outer.getMin() &&
         inner.getMax() <= outer.getMax();
}

/// Whether `codes` are copies of what was saturated to the range of `encoding`.
static bool staysWithin(Value codes, EncodingAttr encoding) {
  constexpr unsigned kMaxOps = 256;
  SmallVector<Value> pending = {codes};
  for (unsigned visited = 0; !pending.empty(); ++visited) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || visited == kMaxOps)
      return false;
    SmallVector<tensor::ExtractOp> elements = getGatheredElements(op);
    auto pad = dyn_cast<tensor::PadOp>(op);
    std::optional<double> filler = pad ? getPaddingValue(op) : std::nullopt;
    if (OpOperand *source = getViewedOperand(op)) {
      pending.push_back(source->get());
    } else if (isa<tensor::ExtractSliceOp, tensor::ReshapeOp>(op) ||
               (filler && !encoding.isUnsigned() &&
                *filler >= double(encoding.getMin()) &&
                *filler <= double(encoding.getMax()))) {
      pending.push_back(op->getOperand(0));
    } else if (!elements.empty()) {
      for (tensor::ExtractOp element : elements)
        pending.push_back(element.getTensor());
    } else if (isa<tensor::ConcatOp, qkernel::MaxPool2DOp>(op)) {
      llvm::append_range(pending, op->getOperands());
    } else if (!isWithin(getEncoding(dyn_cast<QuantizeOp>(op)), encoding) &&
               !isWithin(op->getAttrOfType<EncodingAttr>("output_encoding"),
                         encoding)) {
      return false;
    }
  }
  return true;
}

/// quantize(dequantize(q)) = q, if both have one scale. The opposite order
/// rounds, and is never folded.
static LogicalResult cancelRequantize(QuantizeOp op,
                                      PatternRewriter &rewriter) {
  auto dequantize = op.getInput().getDefiningOp<DequantizeOp>();
  if (!dequantize)
    return failure();
  EncodingAttr encoding = getEncoding(op), source = getEncoding(dequantize);
  if (!hasSameScale(encoding, source) ||
      encoding.isUnsigned() != source.isUnsigned() ||
      (!isWithin(source, encoding) &&
       !staysWithin(dequantize.getInput(), encoding)))
    return rewriter.notifyMatchFailure(op, "the encoding changes");
  rewriter.replaceOp(op, dequantize.getInput());
  return success();
}

void populateRequantizePatterns(RewritePatternSet &patterns) {
  patterns.add(hoistQuantize);
  patterns.add(cancelRequantize);
}

} // namespace mlir::qgraph
