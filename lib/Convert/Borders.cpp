//===- Borders.cpp - Integer arguments and results ------------------------===//

#include "Analysis/Constants.h"
#include "Convert/Convert.h"
#include "Dialect/Common.h"
#include "Numerics/QuantizeOps.h"
#include "Schemes/Encodings.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

static DictionaryAttr describe(qkernel::EncodingAttr encoding) {
  Builder b(encoding.getContext());
  return b.getDictionaryAttr(
      {{"scale", encoding.getScale()},
       {"zero_point", b.getI64IntegerAttr(encoding.getZeroPoint())}});
}

void updateSignature(func::FuncOp function) {
  function.setFunctionType(FunctionType::get(
      function.getContext(), function.front().getArgumentTypes(),
      function.front().getTerminator()->getOperandTypes()));
}

static LogicalResult moveBorders(func::FuncOp function) {
  auto reject = [&](StringRef role, unsigned index) {
    return emitError(function.getLoc())
           << role << " " << index
           << " cannot be passed as integers, since it is not "
              "quantized to signed integers with one static scale";
  };
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    if (!function.getArgAttrOfType<UnitAttr>(index, kQuantizedAttr))
      continue;
    SmallVector<QuantizeOp> readers;
    for (Operation *user : argument.getUsers())
      if (!isa<tensor::DimOp>(user))
        readers.push_back(dyn_cast<QuantizeOp>(user));
    qkernel::EncodingAttr encoding =
        readers.size() == 1 ? getEncoding(readers.front()) : nullptr;
    if (!encoding || encoding.isUnsigned())
      return reject("argument", index);
    argument.setType(readers.front().getType());
    readers.front().replaceAllUsesWith(argument);
    readers.front().erase();
    function.setArgAttr(index, kQuantizedAttr, describe(encoding));
    updateSignature(function);
  }
  Operation *terminator = function.front().getTerminator();
  for (unsigned index : llvm::seq(function.getNumResults())) {
    if (!function.getResultAttrOfType<UnitAttr>(index, kQuantizedAttr))
      continue;
    auto dequantize =
        terminator->getOperand(index).getDefiningOp<DequantizeOp>();
    qkernel::EncodingAttr encoding = getEncoding(dequantize);
    if (!encoding || encoding.isUnsigned())
      return reject("result", index);
    terminator->setOperand(index, dequantize.getInput());
    function.setResultAttr(index, kQuantizedAttr, describe(encoding));
    updateSignature(function);
  }
  return success();
}

LogicalResult quantizeBorders(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getBody().hasOneBlock() && failed(moveBorders(function)))
      return failure();
  return success();
}

std::optional<Grid> readBorderGrid(Attribute description) {
  auto fields = dyn_cast_or_null<DictionaryAttr>(description);
  auto scale = fields ? fields.getAs<FloatAttr>("scale") : nullptr;
  auto zeroPoint = fields ? fields.getAs<IntegerAttr>("zero_point") : nullptr;
  if (!scale || !zeroPoint)
    return std::nullopt;
  return Grid{float(scale.getValueAsDouble()),
              float(zeroPoint.getValue().getSExtValue())};
}

/// The conversion to the integers `codes` that `describe` has written.
static QuantizeOps readDescription(ImplicitLocOpBuilder &b, Attribute attribute,
                                   Type codes) {
  Grid grid = readBorderGrid(attribute).value_or(Grid());
  unsigned bits = getElementTypeOrSelf(codes).getIntOrFloatBitWidth();
  grid.format = NumberFormat::forStorage(bits, /*isUnsigned=*/false);
  return createQuantizeOps(b, b.getLoc(), grid);
}

void restoreFloatBorders(func::FuncOp function, FunctionType type) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  StringAttr name = b.getStringAttr(kQuantizedAttr);
  for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
    Type codes = argument.getType();
    if (codes == type.getInput(index))
      continue;
    argument.setType(type.getInput(index));
    Value rounded =
        readDescription(b, function.removeArgAttr(index, name), codes)
            .quantize(b, b.getLoc(), argument);
    argument.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
  }
  Operation *terminator = function.front().getTerminator();
  b.setInsertionPoint(terminator);
  for (auto [index, result] : llvm::enumerate(terminator->getOpOperands())) {
    Type codes = result.get().getType();
    if (codes != type.getResult(index))
      result.set(
          readDescription(b, function.removeResultAttr(index, name), codes)
              .dequantize(b, b.getLoc(), result.get()));
  }
  function.setFunctionType(type);
}

} // namespace mlir::qgraph
