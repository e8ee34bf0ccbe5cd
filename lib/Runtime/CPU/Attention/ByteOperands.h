//===- ByteOperands.h - Attention's operands as 8-bit codes -----*- C++ -*-===//
//
// Operands that come as integers are only laid out for the tiles. Floats are
// rounded, after three changes that leave the result as it is:
//
// - Each column of keys loses its mean, which shifts all scores of a query
//   alike. The softmax does not see that, unless the scores are capped.
// - Each column of keys is divided by the root of its range, and that of the
//   queries multiplied. An outlier channel then takes less of a row's scale.
// - Each block of values loses its mean, which comes back with the weights'
//   exact sum. Weights that round to 0 thus still count.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_ATTENTION_BYTEOPERANDS_H
#define QRT_CPU_ATTENTION_BYTEOPERANDS_H

#include "CPU/Attention/Attention.h"

namespace qrt::cpu {

/// The operands of one matrix of queries, in one thread's memory.
class ByteOperands {
public:
  /// Whether the call has integers, or floats that it may and should round.
  static bool suit(const Attention &call);

  explicit ByteOperands(const Attention &call, char *memory = nullptr);

  int64_t bytes() const { return plan.bytes(); }
  /// The words of a query or a key.
  int64_t steps() const { return paddedDepth * codeBytes / kWordBytes; }

  /// False if this matrix must stay in floats.
  bool stage(int64_t matrix);
  /// Returns rows of `steps` words, and multiplies `scales` by the rows' own.
  const char *stageQueries(Range rows, float *scales) const;
  /// `keys` is one block.
  void describeBlock(Range keys, AttentionBlock &block) const;

private:
  template <typename T = char>
  T *at(int64_t offset) const {
    return arrayAt<T>(memory, offset);
  }
  Range getBlock(int64_t index) const;
  ColumnStatistics measure(const StoredRows &rows) const;
  /// Whether the scores will be close enough to those of floats.
  bool roundKeys(Range seen);
  /// False if a value is not finite, or one row dwarfs the others.
  bool roundValues(Range block, Range seen);
  /// The keys' scales must be set.
  void layOutKeys(Range part, const char *codes) const;
  void layOutValues(Range block, const char *codes) const;

  const Attention &call;
  char *const memory;
  int64_t matrix = 0;
  /// Tiles that cannot multiply bytes take each code as a short.
  const int64_t codeBytes;
  const int64_t depth, paddedDepth, width, paddedWidth, blocks;
  MemoryPlan<kCacheLine> plan;
  /// Offsets of what the blocks read.
  const int64_t keyCodes, keyScales, keyOffsets, valueCodes;
  const int64_t columnScales, columnMeans, queryFactors;
  /// Offsets of scratch.
  const int64_t statistics, factors, floatRows, byteRows, queryRows;
};

} // namespace qrt::cpu

#endif // QRT_CPU_ATTENTION_BYTEOPERANDS_H
