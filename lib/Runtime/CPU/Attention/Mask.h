//===- Mask.h - Which keys a block of queries needs -------------*- C++ -*-===//
//
// A hidden key gets the weight 0, so it need not be read. That is false for a
// query from which all keys are hidden. Such a query shows by its largest
// score, and is then computed again with nothing skipped.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_ATTENTION_MASK_H
#define QRT_CPU_ATTENTION_MASK_H

#include "CPU/Attention/Attention.h"

namespace qrt::cpu {

/// What the mask does to a block of scores.
struct BlockBias {
  /// The keys to compute. They start at a whole word of the block's values.
  Range keys;
  /// [row][key], from the block's first key on. Null if all would be 0.
  const float *data = nullptr;
  /// In floats, and a whole number of vectors.
  int64_t stride = 0;
};

/// The mask of one matrix of queries.
class Mask {
public:
  /// The memory that `find` needs, in whole cache lines. The last vector of a
  /// range of keys may reach past its row.
  static int64_t bytes(int64_t rows, int64_t keys) {
    return ((rows + 1) * roundUp(keys, kMaxLanes) + kMaxLanes) * kWordBytes;
  }
  /// Whether skipping was sound for a query with this largest score.
  static bool seesAKey(float maximum) { return maximum > kHiddenBias / 10; }

  Mask(const Attention &call, int64_t matrix, bool skipsHidden);

  /// The keys outside of which these rows see none.
  Range findReach(Range rows) const;
  /// The run of keys that every row sees, if the bounds and the biases hide all
  /// others from all rows. Else it is empty.
  Range findCommonKeys() const;
  BlockBias find(Range rows, Range keys, char *memory,
                 int64_t keysPerWord = 1) const;

private:
  bool areWithinBounds(Range rows, Range keys) const;
  /// Returns the flags of each key.
  const int32_t *merge(Range rows, Range keys, char *memory) const;

  const Attention &call;
  const bool skipsHidden;
  const float *biases[2] = {};
  /// In floats. It is 0 for a bias that all rows share.
  int64_t biasStrides[2] = {};
  const int64_t *bounds = nullptr;
};

} // namespace qrt::cpu

#endif // QRT_CPU_ATTENTION_MASK_H
