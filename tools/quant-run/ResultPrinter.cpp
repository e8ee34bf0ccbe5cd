//===- ResultPrinter.cpp - Results as text --------------------------------===//

#include "ResultSink.h"

#include "Formats/Tensors/ElementType.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

#include <cmath>

namespace mlir::qgraph {

/// A larger tensor shows only `kEdgeItems` at both ends of each dimension.
static constexpr int64_t kMaxFullElements = 1000;
static constexpr int64_t kEdgeItems = 3;

static void printElement(raw_ostream &os, const HostTensor &tensor,
                         int64_t index) {
  double value = getElement(tensor, index);
  if (tensor.dtype == QRT_I64)
    os << static_cast<const int64_t *>(tensor.data)[index];
  else if (tensor.dtype == QRT_U64)
    os << static_cast<const uint64_t *>(tensor.data)[index];
  else if (!ElementType::get(tensor.dtype).isFloat())
    os << static_cast<int64_t>(value);
  else if (std::isnan(value))
    os << "nan";
  else
    os << llvm::format("%g", value);
}

/// Prints slice `index` of those with the last `shape.size()` dimensions.
static void printSlice(raw_ostream &os, const HostTensor &tensor,
                       ArrayRef<int64_t> shape, int64_t index) {
  if (shape.empty())
    return printElement(os, tensor, index);
  bool isAbbreviated = getNumElements(tensor.shape) > kMaxFullElements &&
                       shape[0] > 2 * kEdgeItems;
  std::string separator =
      shape.size() == 1
          ? ", "
          : ",\n" + std::string(tensor.shape.size() - shape.size() + 1, ' ');
  os << "[";
  for (int64_t i = 0; i < shape[0]; ++i) {
    if (i > 0)
      os << separator;
    if (isAbbreviated && i == kEdgeItems) {
      os << "..." << separator;
      i = shape[0] - kEdgeItems;
    }
    printSlice(os, tensor, shape.drop_front(), index * shape[0] + i);
  }
  os << "]";
}

namespace {
class ResultPrinter : public ResultSink {
public:
  ResultPrinter(ArrayRef<std::string> names, size_t numSamples)
      : names(names), numSamples(numSamples) {}

  llvm::Error add(const Sample &sample, ArrayRef<HostTensor> results) override {
    raw_ostream &os = llvm::outs();
    if (numSamples > 1)
      os << sample.description << "\n";
    for (auto [name, result] : llvm::zip_equal(names, results)) {
      os << name << ": " << formatType(result.dtype, result.shape) << "\n";
      if (getNumElements(result.shape) == 0)
        os << "[]";
      else
        printSlice(os, result, result.shape, 0);
      os << "\n";
    }
    return llvm::Error::success();
  }

private:
  std::vector<std::string> names;
  size_t numSamples;
};
} // namespace

std::unique_ptr<ResultSink> createResultPrinter(ArrayRef<std::string> names,
                                                size_t numSamples) {
  return std::make_unique<ResultPrinter>(names, numSamples);
}

} // namespace mlir::qgraph
