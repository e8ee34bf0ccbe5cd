//===- Repacking.h - Bringing codes into the portable layout ----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H

#include "Formats/Tensors/StoredArray.h"
#include "Numerics/PackedMatrix.h"

namespace mlir::qgraph {

/// The 32-bit words that a stream of `count` values takes.
inline int64_t getNumWords(int64_t count, int64_t bits) {
  return (count * bits + 31) / 32;
}

/// The groups of `groupSize` in `columns`; one if the size is not positive.
int64_t getNumGroups(int64_t columns, int64_t groupSize);

/// Reads values from a stream of bits, lowest first.
void unpackBits(const uint32_t *words, int bits,
                MutableArrayRef<uint8_t> values);

/// Passes each column of a matrix of words as a contiguous array, unless the
/// matrix is empty.
void forEachColumn(const HostTensor &words,
                   function_ref<void(int64_t, const uint32_t *)> visit);

/// Empties the permutation if it is the identity, and the zero points if all
/// are in the middle of their range.
void dropDefaults(PackedMatrix &matrix);

/// How a file divides the columns of a matrix into groups that share a scale.
struct ColumnGroups {
  int64_t count = 1;
  /// That of all groups but the last. If it is not positive, there is one.
  int64_t size = 0;
  /// The group of each column, which takes the place of `size` unless empty.
  std::vector<int32_t> ofColumn = {};
};

/// Fills a matrix whose codes all have one width. Callers speak of the columns
/// and groups of the file, which it sorts and, if they are empty, leaves out.
class MatrixBuilder {
public:
  enum class Order { RowsByGroups, GroupsByRows, OneForAll };

  MatrixBuilder(int64_t rows, int64_t columns, int bits,
                const ColumnGroups &groups);

  void setCodes(int64_t row, const uint8_t *codes);
  /// From a stream of bits.
  void setPackedCodes(int64_t row, const uint32_t *words);
  void setScales(const HostTensor &scales, Order order);
  void setZeroPoints(ArrayRef<uint8_t> zeroPoints, Order order);

  PackedMatrix finish();

private:
  void addGroup(int64_t storedGroup, int64_t size);
  void sortColumns(ArrayRef<int32_t> groups);
  template <typename T>
  void gather(const void *table, Order order, void *output) const;

  PackedMatrix matrix;
  int bits;
  int64_t rowBytes = 0, numStoredGroups;
  /// For each group, its index in the file.
  std::vector<int64_t> storedGroups;
  /// Whether no group but the last ends inside a byte.
  bool isUnpadded = true;
  std::vector<uint8_t> unpacked;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H
