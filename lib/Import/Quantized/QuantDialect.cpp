//===- QuantDialect.cpp - Upstream's quant casts and types ----------------===//

#include "Import/Quantized/Conversions.h"
#include "Import/Quantized/Import.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::qgraph {

static quant::QuantizedType getQuantizedType(Type type) {
  return dyn_cast<quant::QuantizedType>(getElementTypeOrSelf(type));
}

static FailureOr<Conversion> getConversion(Location loc, Type tensor) {
  quant::QuantizedType type = getQuantizedType(tensor);
  auto reject = [&](StringRef reason) {
    return emitError(loc) << "cannot import " << type << ": " << reason;
  };
  Conversion conversion;
  if (auto uniform = dyn_cast<quant::UniformQuantizedType>(type)) {
    conversion.scale = uniform.getScale();
    conversion.zeroPoint = static_cast<double>(uniform.getZeroPoint());
  } else if (auto perAxis =
                 dyn_cast<quant::UniformQuantizedPerAxisType>(type)) {
    int64_t axis = perAxis.getQuantizedDimension();
    auto ranked = dyn_cast<RankedTensorType>(tensor);
    if (!ranked || axis >= ranked.getRank() ||
        ranked.getDimSize(axis) != int64_t(perAxis.getScales().size()))
      return reject("its axis must have a static size, with a scale for each "
                    "index");
    ArrayRef<int64_t> zeroPoints = perAxis.getZeroPoints();
    conversion.scale = Channels(axis, perAxis.getScales().vec());
    conversion.zeroPoint =
        Channels(axis, {zeroPoints.begin(), zeroPoints.end()});
  } else {
    return reject("only per-tensor and per-axis uniform types are supported");
  }
  if (!isa<RankedTensorType>(tensor))
    return reject("only ranked tensors can be cast");
  conversion.bits = type.getStorageTypeIntegralWidth();
  if (!llvm::is_contained({8U, 16U, 32U}, conversion.bits))
    return reject("its storage must have 8, 16 or 32 bits");
  conversion.min = type.getStorageTypeMin();
  conversion.max = type.getStorageTypeMax();
  conversion.divide = true;
  if (!conversion.isValid())
    return reject("each scale and its reciprocal must be a normal f32, and "
                  "each zero point must lie in the storage range");
  return conversion;
}

/// Signless storage is only right for ops that do not read a sign from a type.
static bool needsSignOfType(Operation *op) {
  StringRef name = op->getName().stripDialect();
  return op->getName().getDialectNamespace() == "tosa" &&
         !llvm::is_contained<StringLiteral>(
             {"concat", "gather", "identity", "pad", "rescale", "reshape",
              "reverse", "slice", "tile", "transpose"},
             name);
}

/// Checks a type that is about to become its storage.
static LogicalResult verifyType(Operation *op, Type container, bool isRead) {
  quant::QuantizedType type = getQuantizedType(container);
  if (!type)
    return success();
  if (!isa<quant::UniformQuantizedType, quant::UniformQuantizedPerAxisType>(
          type))
    return getConversion(op->getLoc(), container);
  if (isRead && !type.isSigned() && needsSignOfType(op))
    return emitError(op->getLoc())
           << "cannot import '" << op->getName() << "' on the unsigned " << type
           << "; rescale to a signed type first";
  return success();
}

/// A tosa.const of unsigned storage holds unsigned values.
static void retypeValues(Operation *op) {
  auto values = op->getAttrOfType<ElementsAttr>("values");
  if (!values || !op->hasTrait<OpTrait::ConstantLike>())
    return;
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (!values.getElementType().isInteger(type.getElementTypeBitWidth()))
    return;
  if (auto dense = dyn_cast<DenseElementsAttr>(values))
    op->setAttr("values", dense.bitcast(type.getElementType()));
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(values))
    op->setAttr("values",
                DenseResourceElementsAttr::get(type, resource.getRawHandle()));
}

static LogicalResult replaceCast(ConversionBuilder &builder, Operation *op,
                                 const Conversion &conversion) {
  builder.moveTo(op);
  Value value = op->getOperand(0);
  if (isa<quant::QuantizeCastOp>(op))
    value = builder.quantize(createCast(builder, value, builder.getF32Type()),
                             conversion);
  else if (isa<quant::DequantizeCastOp>(op))
    value = createCast(builder, builder.dequantize(value, conversion),
                       getElementTypeOrSelf(op->getResult(0)));
  if (!value)
    return emitError(op->getLoc())
           << "only an arith.constant with values can be quantized to 32 bits";
  op->getResult(0).replaceAllUsesWith(value);
  op->erase();
  return success();
}

LogicalResult importQuantDialect(ModuleOp module) {
  MLIRContext *context = module.getContext();
  if (!context->getLoadedDialect<quant::QuantDialect>())
    return success();
  SmallVector<std::pair<Operation *, Conversion>, 0> casts;
  SmallVector<Operation *> producers;
  bool any = false;
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    SmallVector<Type> types(op->getResultTypes());
    if (llvm::any_of(types, getQuantizedType))
      producers.push_back(op);
    for (Region &region : op->getRegions())
      llvm::append_range(types, region.getArgumentTypes());
    any |= llvm::any_of(types, getQuantizedType);
    for (Type type : types)
      if (failed(verifyType(op, type, /*isRead=*/false)))
        return failure();
    for (Type type : op->getOperandTypes())
      if (failed(verifyType(op, type, /*isRead=*/true)))
        return failure();
    FailureOr<Conversion> conversion = Conversion();
    if (isa<quant::QuantizeCastOp>(op))
      conversion = getConversion(op->getLoc(), op->getResult(0).getType());
    else if (isa<quant::DequantizeCastOp>(op))
      conversion = getConversion(op->getLoc(), op->getOperand(0).getType());
    else if (!isa<quant::StorageCastOp>(op))
      return success();
    if (succeeded(conversion))
      casts.emplace_back(op, *conversion);
    return LogicalResult(conversion);
  });
  if (result.wasInterrupted() || !any)
    return failure(result.wasInterrupted());

  AttrTypeReplacer replacer;
  replacer.addReplacement([&](quant::QuantizedType type) -> Type {
    return type.getStorageType()
               ? IntegerType::get(context, type.getStorageTypeIntegralWidth())
               : Type(type);
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  llvm::for_each(producers, retypeValues);
  ConversionBuilder builder(context);
  for (auto &[op, conversion] : casts)
    if (failed(replaceCast(builder, op, conversion)))
      return failure();
  return success();
}

} // namespace mlir::qgraph
