//===- Movement.cpp - Matching layers that only copy elements -------------===//

#include "Dialect/Common.h"
#include "Layers/Constants.h"
#include "Layers/Matching.h"
#include "mlir/IR/Matchers.h"

namespace mlir::qgraph {

tensor::ExtractOp getGatheredElement(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || !generic.hasPureTensorSemantics() ||
      op->getNumResults() != 1 || generic.getNumReductionLoops() != 0 ||
      !generic.getIndexingMapsArray().back().isIdentity() ||
      generic.payloadUsesValueFromOperand(generic.getDpsInitOperand(0)))
    return nullptr;
  auto element = generic.getBlock()
                     ->back()
                     .getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!element || element->getBlock() != generic.getBlock() ||
      !element->hasOneUse() ||
      !element.getTensor().getParentRegion()->isProperAncestor(
          &generic.getRegion()))
    return nullptr;
  return element;
}

/// Batch and channel stay in place, and the two spatial axes are resampled.
/// Whatever arithmetic picks the source, each result is one of its elements.
static bool isUpsample(Operation *op, tensor::ExtractOp element) {
  ArrayRef<int64_t> from = getShape(element.getTensor()),
                    to = getShape(op->getResult(0));
  if (from.size() != 4 || to.size() != 4)
    return false;
  auto stays = [&](unsigned axis) {
    Value index = element.getIndices()[axis];
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    return from[axis] == to[axis] &&
           (loop ? loop.getDim() == axis
                 : to[axis] == 1 && matchPattern(index, m_Zero()));
  };
  auto grows = [&](unsigned axis) {
    return ShapedType::isDynamic(to[axis]) || to[axis] >= from[axis];
  };
  return stays(0) && grows(2) &&
         ((stays(1) && grows(3)) || (stays(3) && grows(1)));
}

std::optional<Layer> matchMovement(Operation *op) {
  Layer layer;
  if (isa<tensor::ConcatOp>(op)) {
    layer.kind = "concat";
    for (OpOperand &input : op->getOpOperands())
      layer.operands.push_back({&input, OperandRole::Activation, {}});
  } else if (tensor::ExtractOp element = getGatheredElement(op);
             element && isUpsample(op, element)) {
    layer.kind = "upsample_nearest2d";
    layer.operands.push_back(
        {&element.getTensorMutable(), OperandRole::Activation, {}});
  } else {
    return std::nullopt;
  }
  layer.anchor = op;
  layer.ops = {op};
  layer.result = op->getResult(0);
  if (!getTensorType(layer.result).getElementType().isF32() ||
      llvm::all_of(layer.operands, [](const LayerOperand &operand) {
        return isConstant(operand.get());
      }))
    return std::nullopt;
  return layer;
}

} // namespace mlir::qgraph
