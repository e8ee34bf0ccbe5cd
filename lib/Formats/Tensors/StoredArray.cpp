//===- StoredArray.cpp - An array inside a tensor file --------------------===//

#include "Formats/Tensors/StoredArray.h"

#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace mlir::qgraph {

static constexpr uint64_t kMaxElements = uint64_t{1} << 48;
static constexpr int64_t kCacheBytes = 16 << 20;

llvm::Expected<uint64_t> ArrayLayout::getByteSize() const {
  if (shape.size() > kMaxStoredRank)
    return llvm::createStringError("expected at most " + Twine(kMaxStoredRank) +
                                   " dimensions, but got " +
                                   Twine(shape.size()));
  // An extent of 0 must not hide huge ones, which are multiplied without it.
  uint64_t bound = 1;
  for (int64_t extent : shape)
    bound = llvm::SaturatingMultiply<uint64_t>(bound, extent ? extent : 1);
  if (bound > kMaxElements)
    return llvm::createStringError("shape " + formatShape(shape) +
                                   " is past the limit of 2^48 elements");
  return getNumElements(shape) * type.size;
}

bool matchesShape(ArrayRef<int64_t> expected, ArrayRef<int64_t> actual) {
  return llvm::equal(expected, actual, [](int64_t wanted, int64_t extent) {
    return wanted < 0 || wanted == extent;
  });
}

llvm::Error makeShapeError(ArrayRef<int64_t> expected,
                           ArrayRef<int64_t> actual) {
  return llvm::createStringError("expected shape " + formatShape(expected) +
                                 ", but got " + formatShape(actual));
}

static llvm::Expected<std::unique_ptr<llvm::WritableMemoryBuffer>>
allocate(int64_t size) {
  if (auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
          size, "", llvm::Align(64)))
    return buffer;
  return llvm::createStringError("cannot allocate " + Twine(size) + " bytes");
}

int64_t StoredArray::getRowBytes() const {
  ArrayRef<int64_t> shape = layout.shape;
  return getNumElements(shape.drop_front(!shape.empty())) * layout.type.size;
}

int64_t StoredArray::getNumStoredRows() const {
  if (getRowBytes() == 0)
    return getNumRows();
  int64_t rows = (source->size() - std::min(source->size(), layout.offset)) /
                 getRowBytes();
  if (rows >= getNumRows())
    return getNumRows();
  return layout.isColumnMajor ? 0 : rows;
}

/// The row-major position of the element that is `index`th in column-major
/// order.
static int64_t getRowMajorIndex(ArrayRef<int64_t> shape, int64_t index) {
  int64_t position = 0;
  for (int64_t extent : shape) {
    position = position * extent + index % extent;
    index /= extent;
  }
  return position;
}

llvm::Error StoredArray::transposeRows(int64_t begin, int64_t count) {
  int64_t size = layout.type.size;
  int64_t rowBytes = getRowBytes();
  cacheEnd = cacheBegin;
  cache.reset();
  if (llvm::Error error = allocate(count * rowBytes).moveInto(cache))
    return error;
  auto column = allocate(count * size);
  if (!column)
    return column.takeError();

  ArrayRef<int64_t> rowShape = ArrayRef(layout.shape).drop_front();
  for (int64_t i = 0; i < rowBytes / size; ++i) {
    if (llvm::Error error =
            source->read(layout.offset + (i * getNumRows() + begin) * size,
                         (*column)->getBuffer()))
      return error;
    char *output =
        cache->getBufferStart() + getRowMajorIndex(rowShape, i) * size;
    for (int64_t row = 0; row < count; ++row)
      std::memcpy(output + row * rowBytes,
                  (*column)->getBufferStart() + row * size, size);
  }
  cacheBegin = begin;
  cacheEnd = begin + count;
  return llvm::Error::success();
}

llvm::Error StoredArray::readRowMajor(int64_t begin, int64_t count,
                                      char *output) {
  int64_t rowBytes = getRowBytes();
  size_t numBytes = count * rowBytes;
  if (!layout.isColumnMajor || layout.shape.size() < 2 || numBytes == 0)
    return source->read(layout.offset + begin * rowBytes, {output, numBytes});

  if (begin < cacheBegin || begin + count > cacheEnd)
    if (llvm::Error error =
            transposeRows(begin, std::clamp(kCacheBytes / rowBytes, count,
                                            getNumRows() - begin)))
      return error;
  std::memcpy(output, cache->getBufferStart() + (begin - cacheBegin) * rowBytes,
              numBytes);
  return llvm::Error::success();
}

llvm::Expected<HostTensor> StoredArray::readRows(int64_t begin, int64_t count,
                                                 qrt_dtype dtype) {
  HostTensor tensor{dtype, layout.shape, nullptr, nullptr};
  if (!tensor.shape.empty())
    tensor.shape[0] = count;
  int64_t numElements = getNumElements(tensor.shape);
  ElementType type = ElementType::get(dtype);

  std::shared_ptr<llvm::WritableMemoryBuffer> stored;
  if (llvm::Error error = allocate(count * getRowBytes()).moveInto(stored))
    return error;
  if (llvm::Error error = readRowMajor(begin, count, stored->getBufferStart()))
    return error;

  std::shared_ptr<llvm::WritableMemoryBuffer> converted = stored;
  if (!(type == layout.type))
    if (llvm::Error error =
            allocate(numElements * type.size).moveInto(converted))
      return error;
  if (llvm::Error error =
          convertElements(layout.type, stored->getBufferStart(), type,
                          converted->getBufferStart(), numElements))
    return error;
  tensor.data = converted->getBufferStart();
  tensor.owner = std::move(converted);
  return tensor;
}

llvm::Expected<std::vector<float>> StoredArray::readFloats(int64_t begin,
                                                           int64_t count) {
  llvm::Expected<HostTensor> rows = readRows(begin, count, QRT_F32);
  if (!rows)
    return rows.takeError();
  return getElements<float>(*rows).vec();
}

} // namespace mlir::qgraph
