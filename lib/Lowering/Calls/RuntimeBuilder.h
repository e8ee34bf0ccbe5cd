//===- RuntimeBuilder.h - Emitting code against the C ABI -------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_CALLS_RUNTIMEBUILDER_H
#define QGRAPH_LIB_LOWERING_CALLS_RUNTIMEBUILDER_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "qrt/qrt.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

/// A builder that knows the ABI's structs, and owns the module's helper
/// symbols.
class RuntimeBuilder : public ImplicitLocOpBuilder {
public:
  /// Only a builder that calls a runtime needs the names of any.
  explicit RuntimeBuilder(ModuleOp module, StringRef runtime = "",
                          StringRef accelerator = "");

  StringRef getAccelerator() const { return accelerator; }
  /// The runtime's function `name`, or the accelerator's.
  std::string getSymbol(const Twine &name, bool onAccelerator = false) const;
  Type getPointerType() { return LLVM::LLVMPointerType::get(getContext()); }

  Value createI64(int64_t value);
  Value createNull();
  /// Calls a C function, declaring it on first use. Returns its result, or null
  /// if it has none.
  Value createCall(StringRef symbol, TypeRange results, ValueRange arguments);
  /// The address of a constant C string, or of a struct of these fields.
  Value createString(StringRef text);
  Value createStruct(ArrayRef<Attribute> scalars);
  /// A stack slot, allocated once at the start of the current function.
  Value createSlot(Type type);
  /// `base + bytes`.
  Value createOffset(Value base, int64_t bytes);
  Value createOffset(Value base, Value bytes);
  Value loadPointer(Value address);
  /// The address of `table[index]`, in a table of pointers.
  Value createEntry(Value table, int64_t index);

  /// A dense buffer at `pointer`; `sizes` are those of its dynamic dimensions.
  Value createBuffer(MemRefType type, Value pointer, ValueRange sizes);
  /// The buffer that the qrt_tensor at `descriptor` describes.
  Value loadTensor(MemRefType type, Value descriptor);
  void storeTensor(Value descriptor, Value data, qrt_dtype dtype,
                   ArrayRef<OpFoldResult> shape);
  /// The first element of a dense buffer.
  Value getData(Value buffer);

  /// The type that LLVM passes for `type`, and casts that vanish when lowered.
  Type getLlvmType(Type type) const { return converter.convertType(type); }
  Value castTo(Type type, Value value);
  Value toLlvm(Value value) {
    return castTo(getLlvmType(value.getType()), value);
  }
  /// From an index or an i64.
  Value toI64(Value size);

  /// Adds a private function, under a name that starts with its own.
  void addPrivate(func::FuncOp function);
  /// Adds a private function, unless an equal one exists; returns either.
  func::FuncOp addDeduplicated(func::FuncOp function);

private:
  Value createGlobal(Attribute value, Type type, StringRef stem);
  std::string getFreeName(StringRef stem);

  ModuleOp module;
  StringRef runtime, accelerator;
  LLVMTypeConverter converter;
  llvm::StringSet<> symbols;
  llvm::StringMap<unsigned> ordinals;
  DenseMap<Attribute, LLVM::GlobalOp> globals;
  llvm::StringMap<func::FuncOp> functionsByText;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_CALLS_RUNTIMEBUILDER_H
