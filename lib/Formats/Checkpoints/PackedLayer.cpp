//===- PackedLayer.cpp - What the readers of packed formats share ---------===//

#include "Formats/Checkpoints/PackedLayer.h"

#include "llvm/ADT/StringExtras.h"

#include <cfloat>
#include <cmath>

namespace mlir::qgraph {

CheckpointTensor *PackedLayer::find(StringRef name) const {
  return checkpoint.lookup((prefix + name).str());
}

std::string PackedLayer::describe(StringRef name) const {
  if (const CheckpointTensor *tensor = find(name))
    return tensor->describe();
  return CheckpointTensor{{(prefix + name).str(), nullptr}, codes.file}
      .describe();
}

llvm::Error PackedLayer::fail(StringRef name, const Twine &message) const {
  return llvm::createStringError(describe(name) + ": " + message);
}

llvm::Error PackedLayer::failConfig(const Twine &message) const {
  return llvm::createStringError(codes.describe() + ": config in '" +
                                 config.file + "': " + message);
}

void PackedLayer::warn(StringRef name, const Twine &message) {
  warnings.push_back((describe(name) + ": " + message).str());
}

llvm::Expected<StoredArray> PackedLayer::open(StringRef name) const {
  const CheckpointTensor *tensor = find(name);
  if (!tensor)
    return llvm::createStringError(describe(name) + " is missing");
  llvm::Expected<StoredArray> array = tensor->openWhole();
  if (!array)
    return addContext(describe(name), array.takeError());
  return array;
}

llvm::Expected<ArrayLayout> PackedLayer::getLayout(StringRef name,
                                                   size_t rank) const {
  llvm::Expected<StoredArray> array = open(name);
  if (!array)
    return array.takeError();
  const ArrayLayout &layout = array->getLayout();
  if (layout.shape.size() != rank)
    return fail(name, "expected " + Twine(rank) +
                          " dimensions, but got shape " +
                          formatShape(layout.shape));
  return layout;
}

llvm::Error PackedLayer::completeShape(int64_t storedRows,
                                       int64_t storedColumns) {
  rows = rows < 0 ? storedRows : rows;
  columns = columns < 0 ? storedColumns : columns;
  if (std::min(rows, columns) >= 0 && std::max(rows, columns) <= INT32_MAX)
    return llvm::Error::success();
  return llvm::createStringError(
      codes.describe() + ": shape " + formatShape({rows, columns}) +
      " is past the limit of 2^31 - 1 rows or columns");
}

llvm::Expected<HostTensor> PackedLayer::readAs(StringRef name,
                                               ArrayRef<int64_t> shape,
                                               ArrayRef<qrt_dtype> storedTypes,
                                               qrt_dtype dtype) {
  llvm::Expected<StoredArray> array = open(name);
  if (!array)
    return array.takeError();
  const ArrayLayout &layout = array->getLayout();
  auto names = llvm::to_vector(llvm::map_range(storedTypes, getName));
  size_t index = llvm::find(names, layout.type.getName()) - names.begin();
  if (index == names.size())
    return fail(name, "expected " + llvm::join(names, " or ") +
                          " elements, but got " + layout.type.getName());
  if (!matchesShape(shape, layout.shape))
    return fail(name, "expected shape " + formatShape(shape) +
                          " for a weight of " + formatShape({rows, columns}) +
                          ", but got " + formatShape(layout.shape));
  llvm::Expected<HostTensor> tensor = array->readRows(
      0, array->getNumRows(), dtype == QRT_NONE ? storedTypes[index] : dtype);
  if (!tensor)
    return addContext(describe(name), tensor.takeError());
  find(name)->isUsed = true;
  return tensor;
}

llvm::Expected<HostTensor> PackedLayer::read(StringRef name, qrt_dtype dtype,
                                             ArrayRef<int64_t> shape) {
  return readAs(name, shape, dtype);
}

llvm::Expected<HostTensor> PackedLayer::readScales(StringRef name,
                                                   ArrayRef<int64_t> shape) {
  llvm::Expected<HostTensor> scales =
      readAs(name, shape, {QRT_F16, QRT_BF16, QRT_F32});
  if (!scales)
    return scales;
  ElementType type = ElementType::get(scales->dtype);
  StringRef bytes = getBytes(*scales);
  for (size_t at = 0; at < bytes.size(); at += type.size)
    if (std::isinf(type.load(bytes.data() + at)))
      return fail(name, "element " + Twine(at / type.size) + " is infinite");
  return scales;
}

bool hasNormalReciprocal(float scale) {
  return scale >= FLT_MIN && scale <= 1 / FLT_MIN;
}

SmallVector<int64_t> PackedLayer::getUnitShape(StringRef name) const {
  auto array = llvm::expectedToOptional(open(name));
  return SmallVector<int64_t>(array ? array->getLayout().shape.size() : 1, 1);
}

llvm::Expected<float> PackedLayer::readInputScale() {
  StringRef name = "input_scale";
  llvm::Expected<HostTensor> stored = readScales(name, getUnitShape(name));
  if (!stored)
    return stored.takeError();
  auto scale = float(getElement(*stored, 0));
  if (!hasNormalReciprocal(scale))
    return fail(name, "expected a normal, positive scale");
  return scale;
}

llvm::Expected<std::vector<int32_t>> PackedLayer::readIndices(StringRef name,
                                                              int64_t size) {
  llvm::Expected<HostTensor> tensor =
      readAs(name, size, {QRT_I16, QRT_I32, QRT_I64}, QRT_I32);
  if (!tensor)
    return tensor.takeError();
  const auto *first = static_cast<const int32_t *>(tensor->data);
  return std::vector<int32_t>(first, first + tensor->shape[0]);
}

} // namespace mlir::qgraph
