//===- QCallDialect.cpp - The qcall dialect and its verifiers -------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "qgraph/Dialect/QCall.h"
#include "llvm/ADT/TypeSwitch.h"

#include "qgraph/Dialect/QCallDialect.cpp.inc"
#include "qgraph/Dialect/QCallEnums.cpp.inc"
#include "qgraph/Dialect/QCallInterfaces.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "qgraph/Dialect/QCallAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "qgraph/Dialect/QCallOps.cpp.inc"

namespace mlir::qcall {

void QCallDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "qgraph/Dialect/QCallAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "qgraph/Dialect/QCallOps.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

using EmitError = function_ref<InFlightDiagnostic()>;

Attribute StructAttr::parse(AsmParser &parser, Type) {
  SMLoc start = parser.getCurrentLocation();
  NamedAttrList fields;
  if (parser.parseLess() || parser.parseOptionalAttrDict(fields) ||
      parser.parseGreater())
    return nullptr;
  return parser.getChecked<StructAttr>(start, parser.getContext(),
                                       fields.getAttrs());
}

void StructAttr::print(AsmPrinter &printer) const {
  printer << "<{";
  llvm::interleaveComma(getFields(), printer, [&](NamedAttribute field) {
    printer.printKeywordOrString(field.getName());
    printer << " = " << field.getValue();
  });
  printer << "}>";
}

static SmallVector<Attribute> flatten(ArrayRef<NamedAttribute> fields) {
  SmallVector<Attribute> scalars;
  auto pending = llvm::to_vector(llvm::reverse(fields));
  while (!pending.empty()) {
    Attribute field = pending.pop_back_val().getValue();
    if (auto nested = dyn_cast<StructAttr>(field))
      llvm::append_range(pending, llvm::reverse(nested.getFields()));
    else if (auto array = dyn_cast<DenseI32ArrayAttr>(field))
      llvm::append_range(scalars,
                         Builder(field.getContext()).getI32ArrayAttr(array));
    else
      scalars.push_back(field);
  }
  return scalars;
}

SmallVector<Attribute> StructAttr::getScalars() const {
  return flatten(getFields());
}

static bool isInteger(Attribute attribute, unsigned bits) {
  auto integer = dyn_cast<IntegerAttr>(attribute);
  return integer && integer.getType().isSignlessInteger(bits);
}

LogicalResult StructAttr::verify(EmitError emitError,
                                 ArrayRef<NamedAttribute> fields) {
  SmallVector<Attribute> scalars = flatten(fields);
  for (Attribute scalar : scalars) {
    auto real = dyn_cast<FloatAttr>(scalar);
    if (!isInteger(scalar, 32) && !(real && real.getType().isF32()))
      return emitError() << "expected fields of 32 bits, but got " << scalar;
  }
  if (fields.empty() || fields.front().getName() != "size")
    return success();
  size_t bytes = scalars.size() * sizeof(int32_t);
  auto size = dyn_cast<IntegerAttr>(fields.front().getValue());
  if (!size || size.getValue() != bytes)
    return emitError() << "expected a size of " << bytes << " bytes";
  return success();
}

LogicalResult RowsAttr::verify(EmitError emitError, int64_t first,
                               int64_t count, ElementsAttr tensor) {
  ArrayRef<int64_t> shape = tensor.getShapedType().getShape();
  if (shape.empty() || first < 0 || count <= 0 || count > shape[0] - first)
    return emitError() << "expected rows that " << tensor.getType() << " has";
  return success();
}

LogicalResult LayerAttr::verify(EmitError emitError, StringRef,
                                ArrayAttr arguments) {
  for (Attribute argument : arguments)
    if (!isa<StructAttr, ElementsAttr, RowsAttr, UnitAttr>(argument))
      return emitError() << "a layer cannot be prepared from " << argument;
  return success();
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// A runtime takes a pointer and a shape, and reads the elements as `element`.
static LogicalResult verifyBuffer(Operation *op, Value buffer, Type element,
                                  bool onDevice) {
  auto type = cast<MemRefType>(buffer.getType());
  if (!type.getLayout().isIdentity() || isOnDevice(buffer) != onDevice)
    return op->emitOpError()
           << "expected a dense buffer on the "
           << (onDevice ? "device" : "host") << ", but got " << type;
  Type stored = type.getElementType();
  if (stored != element && !(element.isUnsignedInteger() &&
                             stored.isInteger(element.getIntOrFloatBitWidth())))
    return op->emitOpError() << "cannot pass " << type << " as " << element;
  return success();
}

SmallVector<BufferAttr> InvokeOp::getUses() {
  return llvm::map_to_vector(
      llvm::make_filter_range(getArguments(), llvm::IsaPred<BufferAttr>),
      llvm::CastTo<BufferAttr>);
}

LogicalResult InvokeOp::verify() {
  for (Attribute argument : getArguments()) {
    auto layers = dyn_cast<ArrayAttr>(argument);
    if (!isa<BufferAttr, StructAttr, LayerAttr, UnitAttr>(argument) &&
        !isInteger(argument, 64) &&
        !(isa<ElementsAttr>(argument) && getOnDevice()) &&
        !(layers && llvm::all_of(layers, llvm::IsaPred<LayerAttr>)))
      return emitOpError() << "cannot pass " << argument;
  }
  SmallVector<BufferAttr> uses = getUses();
  if (uses.empty() || uses.size() != getBuffers().size())
    return emitOpError("expected buffers, and a #qcall.buffer for each");
  for (auto [buffer, use] : llvm::zip_equal(getBuffers(), uses))
    if (failed(verifyBuffer(*this, buffer, use.getElement(), getOnDevice())))
      return failure();
  return success();
}

LogicalResult LaunchOp::verify() {
  size_t buffers =
      llvm::count_if(getArguments().getTypes(), llvm::IsaPred<BaseMemRefType>);
  if (getUses() && getUses()->size() != buffers)
    return emitOpError() << "expected uses of " << buffers << " buffers";
  return success();
}

/// The kernel's first parameters say which rows it runs on.
LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(*this, getKernelAttr());
  if (!kernel || kernel.isExternal() ||
      !llvm::equal(kernel.getArgumentTypes().take_back(getArguments().size()),
                   getArguments().getTypes()))
    return emitOpError() << "expected a function " << getKernelAttr()
                         << " whose last parameters are its arguments";
  return success();
}

LogicalResult TransferOp::verify() {
  bool isDownload = isOnDevice(getSource());
  if (failed(
          verifyCompatibleShape(getSource().getType(), getTarget().getType())))
    return emitOpError("expected buffers of one shape");
  return failure(
      failed(verifyBuffer(*this, getSource(), getElement(), isDownload)) ||
      failed(verifyBuffer(*this, getTarget(), getElement(), !isDownload)));
}

LogicalResult OutputOp::verify() {
  return verifyBuffer(*this, getBuffer(), getElementTypeOrSelf(getBuffer()),
                      /*onDevice=*/false);
}

LogicalResult ArenaOp::verify() {
  if (!isa<func::FuncOp>((*this)->getParentOp()))
    return emitOpError("expected to be outside loops and branches");
  return verifyBuffer(*this, getResult(), getType().getElementType(),
                      isOnDevice(getResult()));
}

LogicalResult SlicesOp::verify() {
  if (getTimes() && getParts() != 1)
    return emitOpError("expected 1 part for each index of a dynamic size");
  for (Operation &op : *getBody()) {
    auto invoke = dyn_cast<InvokeOp>(op);
    auto launch = dyn_cast<LaunchOp>(op);
    if (!(invoke && invoke.getIndependentAxes() != 0) &&
        !(launch && launch.getUses()) && !isMemoryEffectFree(&op))
      return op.emitOpError("cannot be cut into slices");
  }
  return success();
}

} // namespace mlir::qcall
