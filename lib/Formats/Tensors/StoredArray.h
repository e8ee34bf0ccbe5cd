//===- StoredArray.h - An array inside a tensor file ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_TENSORS_STOREDARRAY_H
#define QGRAPH_LIB_FORMATS_TENSORS_STOREDARRAY_H

#include "Formats/Tensors/ByteSource.h"
#include "Formats/Tensors/ElementType.h"
#include "Formats/Tensors/Tensor.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::qgraph {

/// The most dimensions of a stored array: a model's, and one for samples.
constexpr size_t kMaxStoredRank = QRT_MAX_RANK + 1;

/// What a file's header says about an array.
struct ArrayLayout {
  ElementType type;
  SmallVector<int64_t> shape;
  bool isColumnMajor = false;
  /// Where the elements start.
  uint64_t offset = 0;

  /// Fails if the rank or the size is past the limits. Otherwise no product of
  /// extents and an element size overflows.
  llvm::Expected<uint64_t> getByteSize() const;
};

/// A negative extent of `expected` matches any.
bool matchesShape(ArrayRef<int64_t> expected, ArrayRef<int64_t> actual);
llvm::Error makeShapeError(ArrayRef<int64_t> expected,
                           ArrayRef<int64_t> actual);

/// The elements of a tensor that was read as `T`; none if its type is QRT_NONE.
template <typename T>
ArrayRef<T> getElements(const HostTensor &tensor) {
  return {static_cast<const T *>(tensor.data),
          getBytes(tensor).size() / sizeof(T)};
}

/// Reads slices along the leading dimension ("rows") in bounded memory. A
/// scalar is one row.
class StoredArray {
public:
  /// `layout.getByteSize()` must succeed.
  StoredArray(std::shared_ptr<ByteSource> source, ArrayLayout layout)
      : source(std::move(source)), layout(std::move(layout)) {}

  const ArrayLayout &getLayout() const { return layout; }
  int64_t getNumRows() const {
    return layout.shape.empty() ? 1 : layout.shape[0];
  }

  llvm::Expected<HostTensor> readRows(int64_t begin, int64_t count,
                                      qrt_dtype dtype);
  llvm::Expected<std::vector<float>> readFloats(int64_t begin, int64_t count);
  /// How many whole rows the source holds; fewer than all if it is truncated.
  int64_t getNumStoredRows() const;
  bool isTruncated() const { return getNumStoredRows() < getNumRows(); }

private:
  int64_t getRowBytes() const;
  llvm::Error readRowMajor(int64_t begin, int64_t count, char *output);
  llvm::Error transposeRows(int64_t begin, int64_t count);

  std::shared_ptr<ByteSource> source;
  ArrayLayout layout;
  /// A row of a column-major array is spread over the whole source, so several
  /// are gathered in one pass: rows [cacheBegin, cacheEnd), row-major.
  std::unique_ptr<llvm::WritableMemoryBuffer> cache;
  int64_t cacheBegin = 0;
  int64_t cacheEnd = 0;
};

/// An array that is named but not yet examined, so that a file may hold
/// unused arrays of any type.
struct ArrayEntry {
  /// Empty in a .npy file.
  std::string name;
  std::function<llvm::Expected<StoredArray>()> open;
};

/// An array to write: row-major and native-endian.
struct ArrayContents {
  std::string name;
  qrt_dtype dtype = QRT_NONE;
  SmallVector<int64_t> shape;
  ByteProducer bytes;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_TENSORS_STOREDARRAY_H
