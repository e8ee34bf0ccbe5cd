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

void PackedLayer::setProblem(const Twine &message) {
  if (!hasFailed())
    problem = message.str();
}

void PackedLayer::fail(StringRef name, const Twine &message) {
  setProblem(describe(name) + ": " + message);
}

void PackedLayer::failConfig(const Twine &message) {
  setProblem(codes.describe() + ": config in '" + config.file +
             "': " + message);
}

void PackedLayer::warn(StringRef name, const Twine &message) {
  warnings.push_back((describe(name) + ": " + message).str());
}

std::optional<StoredArray> PackedLayer::open(StringRef name) {
  if (!find(name))
    setProblem(describe(name) + " is missing");
  if (hasFailed())
    return std::nullopt;
  std::optional<StoredArray> array;
  if (llvm::Error error = find(name)->openWhole().moveInto(array))
    fail(name, toString(std::move(error)));
  return array;
}

std::optional<ArrayLayout> PackedLayer::findLayout(StringRef name,
                                                   size_t rank) const {
  const CheckpointTensor *tensor = find(name);
  auto array =
      tensor ? llvm::expectedToOptional(tensor->openWhole()) : std::nullopt;
  if (!array || array->getLayout().shape.size() != rank)
    return std::nullopt;
  return array->getLayout();
}

SmallVector<int64_t> PackedLayer::getShape(StringRef name, size_t rank) {
  std::optional<StoredArray> array = open(name);
  if (array && array->getLayout().shape.size() != rank)
    fail(name, "expected " + Twine(rank) + " dimensions, but got shape " +
                   formatShape(array->getLayout().shape));
  return hasFailed() ? SmallVector<int64_t>(rank) : array->getLayout().shape;
}

SmallVector<int64_t> PackedLayer::getUnitShape(StringRef name) {
  std::optional<StoredArray> array = open(name);
  return SmallVector<int64_t>(array ? array->getLayout().shape.size() : 1, 1);
}

void PackedLayer::completeShape(int64_t storedRows, int64_t storedColumns) {
  rows = rows < 0 ? storedRows : rows;
  columns = columns < 0 ? storedColumns : columns;
  if (std::min(rows, columns) >= 0 && std::max(rows, columns) <= INT32_MAX)
    return;
  setProblem(codes.describe() + ": shape " + formatShape({rows, columns}) +
             " is past the limit of 2^31 - 1 rows or columns");
  // The reader goes on to compute with these, and must not overflow.
  rows = columns = 0;
}

HostTensor PackedLayer::read(StringRef name, ArrayRef<qrt_dtype> storedTypes,
                             ArrayRef<int64_t> shape, qrt_dtype dtype) {
  HostTensor tensor;
  std::optional<StoredArray> array = open(name);
  if (!array)
    return tensor;
  const ArrayLayout &layout = array->getLayout();
  qrt_dtype stored = layout.type.getDtype();
  if (!llvm::is_contained(storedTypes, stored))
    fail(name, "expected " +
                   llvm::join(llvm::map_range(storedTypes, getName), " or ") +
                   " elements, but got " + getName(stored));
  else if (!matchesShape(shape, layout.shape))
    fail(name, "expected shape " + formatShape(shape) + " for a weight of " +
                   formatShape({rows, columns}) + ", but got " +
                   formatShape(layout.shape));
  else if (llvm::Error error =
               array
                   ->readRows(0, array->getNumRows(),
                              dtype == QRT_NONE ? stored : dtype)
                   .moveInto(tensor))
    fail(name, toString(std::move(error)));
  else
    find(name)->isUsed = true;
  return tensor;
}

HostTensor PackedLayer::readScales(StringRef name, ArrayRef<int64_t> shape) {
  HostTensor scales = read(name, {QRT_F16, QRT_BF16, QRT_F32}, shape);
  ElementType type = ElementType::get(scales.dtype);
  StringRef bytes = getBytes(scales);
  for (size_t at = 0; at < bytes.size() && !hasFailed(); at += type.size)
    if (std::isinf(type.load(bytes.data() + at)))
      fail(name, "element " + Twine(at / type.size) + " is infinite");
  return scales;
}

bool hasNormalReciprocal(float scale) {
  return scale >= FLT_MIN && scale <= 1 / FLT_MIN;
}

float PackedLayer::readInputScale() {
  StringRef name = "input_scale";
  HostTensor stored = readScales(name, getUnitShape(name));
  float scale = hasFailed() ? 1 : float(getElement(stored, 0));
  if (!hasNormalReciprocal(scale))
    fail(name, "expected a normal, positive scale");
  return scale;
}

std::vector<int32_t> PackedLayer::readIndices(StringRef name, int64_t size) {
  return getElements<int32_t>(
      read(name, {QRT_I16, QRT_I32, QRT_I64}, size, QRT_I32));
}

void PackedLayer::checkGroups(StringRef name, const ColumnGroups &groups) {
  for (auto [column, group] : llvm::enumerate(groups.ofColumn))
    if (group < 0 || group >= groups.count)
      return fail(name, "element " + Twine(column) + " is " + Twine(group) +
                            ", but there are " + Twine(groups.count) +
                            " groups");
}

} // namespace mlir::qgraph
