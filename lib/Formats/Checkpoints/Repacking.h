//===- Repacking.h - Bringing codes into the portable layout ----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H

#include "Formats/Tensors/ByteSource.h"
#include "Formats/Tensors/Tensor.h"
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

/// Fills a matrix whose codes all have one width. Callers speak of the columns
/// and groups of the file, which it sorts and, if they are empty, leaves out.
class MatrixBuilder {
public:
  enum class Order { RowsByGroups, GroupsByRows, OneForAll };

  MatrixBuilder(int64_t rows, int64_t columns, int bits);

  /// One of these comes first. A size that is not positive means one group.
  void setGroupSize(int64_t groupSize);
  llvm::Error setGroupOfEachColumn(ArrayRef<int32_t> groups, int64_t numGroups);

  void setCodes(int64_t row, const uint8_t *codes);
  /// From a stream of bits.
  void setPackedCodes(int64_t row, const uint32_t *words);
  void setScales(const HostTensor &scales, Order order);
  void setZeroPoints(ArrayRef<uint8_t> zeroPoints, Order order);

  PackedMatrix finish();

private:
  void addGroup(int64_t storedGroup, int64_t size);
  uint8_t *getRow(int64_t row);
  template <typename T>
  void gather(const void *table, Order order, void *output) const;

  PackedMatrix matrix;
  int bits;
  int64_t rowBytes = 0, numStoredGroups = 0;
  /// For each group, its index in the file.
  std::vector<int64_t> storedGroups;
  /// Whether no group but the last ends inside a byte.
  bool isUnpadded = true;
  std::vector<uint8_t> unpacked;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_REPACKING_H
