//===- Tensor.cpp - Tensors in host memory --------------------------------===//

#include "Formats/Tensor.h"

#include "Formats/ElementType.h"
#include "llvm/ADT/StringExtras.h"

#include <functional>
#include <numeric>

#include <vector>

namespace mlir::qgraph {

int64_t getElementSize(qrt_dtype dtype) { return ElementType::get(dtype).size; }

StringRef getName(qrt_dtype dtype) { return ElementType::get(dtype).getName(); }

int64_t getNumElements(ArrayRef<int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1},
                         std::multiplies<>());
}

StringRef getBytes(const HostTensor &tensor) {
  return StringRef(static_cast<const char *>(tensor.data),
                   getNumElements(tensor.shape) * getElementSize(tensor.dtype));
}

HostTensor copyTensor(HostTensor tensor) {
  StringRef bytes = getBytes(tensor);
  auto owner = std::make_shared<std::vector<char>>(bytes.begin(), bytes.end());
  tensor.data = owner->data();
  tensor.owner = std::move(owner);
  return tensor;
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
