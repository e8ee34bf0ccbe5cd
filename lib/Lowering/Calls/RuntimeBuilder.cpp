//===- RuntimeBuilder.cpp - Emitting code against the C ABI ---------------===//

#include "Lowering/Calls/RuntimeBuilder.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qgraph/Dialect/QCall.h"

#include <cstddef>

namespace mlir::qgraph {

RuntimeBuilder::RuntimeBuilder(ModuleOp module, StringRef runtime,
                               StringRef accelerator)
    : ImplicitLocOpBuilder(module.getLoc(), module.getContext()),
      module(module), runtime(runtime), accelerator(accelerator),
      converter(module.getContext()) {
  converter.addTypeAttributeConversion(
      [this](BaseMemRefType, qcall::DeviceAttr) {
        return getI64IntegerAttr(0);
      });
  for (auto symbol : module.getOps<SymbolOpInterface>())
    symbols.insert(symbol.getName());
}

std::string RuntimeBuilder::getSymbol(const Twine &name,
                                      bool onAccelerator) const {
  return ("qrt_" + (onAccelerator ? accelerator : runtime) + "_" + name).str();
}

std::string RuntimeBuilder::getFreeName(StringRef stem) {
  std::string name;
  do
    name = (stem + "_" + Twine(ordinals[stem]++)).str();
  while (!symbols.insert(name).second);
  return name;
}

void RuntimeBuilder::addPrivate(func::FuncOp function) {
  function.setName(getFreeName(function.getName()));
  function.setPrivate();
  module.push_back(function);
}

func::FuncOp RuntimeBuilder::addDeduplicated(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream os(text);
  function.print(os, OpPrintingFlags()
                         .printGenericOpForm()
                         .enableDebugInfo(false)
                         .useLocalScope());
  auto [known, isNew] = functionsByText.try_emplace(text, function);
  if (isNew)
    addPrivate(function);
  else
    function.erase();
  return known->second;
}

Value RuntimeBuilder::createI64(int64_t value) {
  return arith::ConstantIntOp::create(*this, value, 64);
}

Value RuntimeBuilder::createNull() {
  return LLVM::ZeroOp::create(*this, getPointerType());
}

Value RuntimeBuilder::createCall(StringRef symbol, TypeRange results,
                                 ValueRange arguments) {
  if (symbols.insert(symbol).second) {
    auto declaration =
        func::FuncOp::create(module.getLoc(), symbol,
                             getFunctionType(arguments.getTypes(), results));
    declaration.setPrivate();
    module.push_back(declaration);
  }
  auto call = func::CallOp::create(*this, symbol, results, arguments);
  return results.empty() ? Value() : call.getResult(0);
}

Value RuntimeBuilder::createGlobal(Attribute value, Type type, StringRef stem) {
  LLVM::GlobalOp &global = globals[value];
  if (!global) {
    auto builder = OpBuilder::atBlockEnd(module.getBody());
    global = LLVM::GlobalOp::create(builder, getLoc(), type,
                                    /*isConstant=*/true, LLVM::Linkage::Private,
                                    getFreeName(stem), value);
  }
  return LLVM::AddressOfOp::create(*this, global);
}

Value RuntimeBuilder::createString(StringRef text) {
  return createGlobal(getStringAttr(text.str() + '\0'),
                      LLVM::LLVMArrayType::get(getI8Type(), text.size() + 1),
                      "message");
}

Value RuntimeBuilder::createStruct(ArrayRef<Attribute> scalars) {
  auto types = llvm::map_to_vector(scalars, [](Attribute scalar) {
    return cast<TypedAttr>(scalar).getType();
  });
  return createGlobal(getArrayAttr(scalars),
                      LLVM::LLVMStructType::getLiteral(getContext(), types),
                      "descriptor");
}

Value RuntimeBuilder::createSlot(Type type) {
  InsertionGuard guard(*this);
  Region *region = getInsertionBlock()->getParent();
  while (!isa<func::FuncOp>(region->getParentOp()))
    region = region->getParentRegion();
  setInsertionPointToStart(&region->front());
  return LLVM::AllocaOp::create(*this, getPointerType(), type, createI64(1));
}

Value RuntimeBuilder::createOffset(Value base, int64_t bytes) {
  if (bytes == 0)
    return base;
  if (!llvm::isInt<LLVM::kGEPConstantBitWidth>(bytes))
    return createOffset(base, createI64(bytes));
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), base,
                             ArrayRef(LLVM::GEPArg(int32_t(bytes))));
}

Value RuntimeBuilder::createOffset(Value base, Value bytes) {
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), base,
                             ValueRange{bytes});
}

Value RuntimeBuilder::loadPointer(Value address) {
  return LLVM::LoadOp::create(*this, getPointerType(), address);
}

Value RuntimeBuilder::toI64(Value size) {
  return size.getType().isIndex()
             ? createOrFold<arith::IndexCastOp>(getI64Type(), size)
             : size;
}

Value RuntimeBuilder::createEntry(Value table, int64_t index) {
  return createOffset(table, index * int64_t(sizeof(void *)));
}

Value RuntimeBuilder::castTo(Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value RuntimeBuilder::createBuffer(MemRefType type, Value pointer,
                                   ValueRange sizes) {
  Location loc = getLoc();
  auto buffer = MemRefDescriptor::poison(*this, loc, getLlvmType(type));
  buffer.setAllocatedPtr(*this, loc, pointer);
  buffer.setAlignedPtr(*this, loc, pointer);
  buffer.setOffset(*this, loc, createI64(0));
  Value stride = createI64(1);
  for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
    Value size = type.isDynamicDim(axis) ? sizes[type.getDynamicDimIndex(axis)]
                                         : createI64(type.getDimSize(axis));
    buffer.setSize(*this, loc, axis, size);
    buffer.setStride(*this, loc, axis, stride);
    if (axis != 0)
      stride = createOrFold<arith::MulIOp>(stride, size);
  }
  return castTo(type, buffer);
}

static int64_t getShapeOffset(size_t axis) {
  return int64_t(offsetof(qrt_tensor, shape) + axis * sizeof(int64_t));
}

Value RuntimeBuilder::loadTensor(MemRefType type, Value descriptor) {
  SmallVector<Value> sizes;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      sizes.push_back(LLVM::LoadOp::create(
          *this, getI64Type(), createOffset(descriptor, getShapeOffset(axis))));
  return createBuffer(type, loadPointer(descriptor), sizes);
}

void RuntimeBuilder::storeTensor(Value descriptor, Value data, qrt_dtype dtype,
                                 ArrayRef<OpFoldResult> shape) {
  auto store = [&](Value value, int64_t offset) {
    LLVM::StoreOp::create(*this, value, createOffset(descriptor, offset));
  };
  store(data, offsetof(qrt_tensor, data));
  store(arith::ConstantIntOp::create(*this, dtype, 32),
        offsetof(qrt_tensor, dtype));
  store(arith::ConstantIntOp::create(*this, int64_t(shape.size()), 32),
        offsetof(qrt_tensor, rank));
  for (auto [axis, size] : llvm::enumerate(shape)) {
    std::optional<int64_t> constant = getConstantIntValue(size);
    store(constant ? createI64(*constant) : toI64(cast<Value>(size)),
          getShapeOffset(axis));
  }
}

Value RuntimeBuilder::getData(Value buffer) {
  // A buffer with the identity layout has no offset.
  return MemRefDescriptor(toLlvm(buffer)).alignedPtr(*this, getLoc());
}

} // namespace mlir::qgraph
