//===- Borders.cpp - Integer arguments and results ------------------------===//

#include "Dialect/Common.h"
#include "Schemes/Encodings.h"
#include "Transforms/Transforms.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qgraph {

static DictionaryAttr describe(qkernel::EncodingAttr encoding) {
  Builder b(encoding.getContext());
  return b.getDictionaryAttr(
      {{"scale", encoding.getScale()},
       {"zero_point", b.getI64IntegerAttr(encoding.getZeroPoint())}});
}

static LogicalResult moveBorders(func::FuncOp function) {
  auto reject = [&](StringRef role, unsigned index) {
    return emitError(function.getLoc())
           << role << " " << index
           << " cannot be passed as integers, since it is not "
              "quantized to signed integers with one static scale";
  };
  bool changed = false;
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
    changed = true;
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
    changed = true;
  }
  if (changed)
    function.setFunctionType(FunctionType::get(
        function.getContext(), function.front().getArgumentTypes(),
        terminator->getOperandTypes()));
  return success();
}

LogicalResult quantizeBorders(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getBody().hasOneBlock() && failed(moveBorders(function)))
      return failure();
  return success();
}

} // namespace mlir::qgraph
