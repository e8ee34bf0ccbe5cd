//===- Tensor.cpp - Tensors in host memory --------------------------------===//

#include "Formats/Tensors/Tensor.h"

#include "Formats/Tensors/ElementType.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Memory.h"

#include <vector>

namespace mlir::qgraph {

int64_t getElementSize(qrt_dtype dtype) { return ElementType::get(dtype).size; }

StringRef getName(qrt_dtype dtype) { return ElementType::get(dtype).getName(); }

Type getIrType(qrt_dtype dtype, MLIRContext *context) {
  switch (dtype) {
  case QRT_NONE:
    return nullptr;
  case QRT_F16:
    return Float16Type::get(context);
  case QRT_BF16:
    return BFloat16Type::get(context);
  case QRT_F32:
    return Float32Type::get(context);
  case QRT_F64:
    return Float64Type::get(context);
  case QRT_BOOL:
    return IntegerType::get(context, 1);
  }
  ElementType type = ElementType::get(dtype);
  bool isUnsigned = type.kind == ElementType::Kind::Unsigned;
  return IntegerType::get(context, 8 * type.size,
                          isUnsigned ? IntegerType::Unsigned
                                     : IntegerType::Signless);
}

qrt_dtype getRuntimeType(Type elementType) {
  if (elementType.isIndex())
    return QRT_I64;
  // The first and the last of the enumeration.
  for (qrt_dtype dtype = QRT_F32; dtype <= QRT_U64; ++dtype)
    if (getIrType(dtype, elementType.getContext()) == elementType)
      return dtype;
  return QRT_NONE;
}

int64_t getNumElements(ArrayRef<int64_t> shape) {
  return llvm::product_of(shape);
}

StringRef getBytes(const HostTensor &tensor) {
  return StringRef(static_cast<const char *>(tensor.data),
                   getNumElements(tensor.shape) * getElementSize(tensor.dtype));
}

HostTensor copyTensor(HostTensor tensor) {
  if (tensor.isZeros)
    return tensor;
  StringRef bytes = getBytes(tensor);
  auto owner = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  tensor.data = owner->data();
  tensor.owner = std::move(owner);
  return tensor;
}

llvm::Expected<HostTensor> createZeros(qrt_dtype dtype,
                                       ArrayRef<int64_t> shape) {
  using llvm::sys::Memory;
  uint64_t bytes = getElementSize(dtype);
  for (int64_t extent : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent);
  std::error_code code;
  auto owner = std::make_shared<llvm::sys::OwningMemoryBlock>(
      Memory::allocateMappedMemory(std::clamp<uint64_t>(bytes, 1, INT64_MAX),
                                   /*NearBlock=*/nullptr,
                                   Memory::MF_READ | Memory::MF_WRITE, code));
  if (code)
    return llvm::createStringError("cannot make zeros of type " +
                                   formatType(dtype, shape) + ": " +
                                   code.message());
  return HostTensor{dtype, llvm::to_vector(shape), owner->base(), owner,
                    /*isZeros=*/true};
}

double getElement(const HostTensor &tensor, int64_t index) {
  ElementType type = ElementType::get(tensor.dtype);
  return type.load(static_cast<const char *>(tensor.data) + index * type.size);
}

static std::string formatExtent(int64_t extent) {
  return extent < 0 ? "?" : std::to_string(extent);
}

std::string formatShape(ArrayRef<int64_t> shape) {
  return "[" + llvm::join(llvm::map_range(shape, formatExtent), ", ") + "]";
}

std::string formatType(qrt_dtype dtype, ArrayRef<int64_t> shape) {
  std::string text = "tensor<";
  for (int64_t extent : shape)
    text += formatExtent(extent) + "x";
  return text + getName(dtype).str() + ">";
}

} // namespace mlir::qgraph
