//===- AttentionLayout.h - The operands of attention kernels ----*- C++ -*-===//
//
// Like Kernels.h, this header holds only plain data.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_ATTENTIONLAYOUT_H
#define QRT_CPU_KERNELS_ATTENTIONLAYOUT_H

#include <cstdint>

namespace qrt::cpu {

/// How a row of keys or values is stored. The last two are the coded rows of
/// qrt/qrt.h, which end in their scale.
enum RowFormat { kFloatRows, kHalfRows, kByteRows, kNibbleRows, kRowFormats };

struct StoredRows {
  const char *data;
  /// In bytes.
  int64_t stride;
  int64_t count;
  /// In elements.
  int64_t width;
};

/// A bias at or below this hides its key.
constexpr float kHiddenBias = -1e9f;
/// A bias at or below this takes the place of its score, as a select would.
constexpr float kReplacingBias = -1e30f;

/// What a key's bias does, in any of the rows of a block.
enum KeyFlags : int32_t { kKeyIsSeen = 1, kKeyIsBiased = 2 };

/// Merges all that masks a block of scores into one bias, [row][key].
struct MaskBlock {
  /// Null if absent. Strides count floats.
  const float *biases[2];
  int64_t biasStrides[2];
  /// If present, each row's first and last key, counted from `firstKey` back.
  const int64_t *bounds;
  int64_t firstKey;
  float hidden;
  int64_t rows, keys;
  /// Both are written in whole vectors.
  float *merged;
  int32_t *flags;
  int64_t stride;
};

/// The scores of one query against a run of keys. Each array is by key, and is
/// readable in whole vectors.
struct ScoreRow {
  float *scores;
  int64_t keys;
  float scale, cap;
  /// Null if absent.
  const float *keyScales, *bias, *valueScales;
};

/// The softmax of a run of keys is exp(score - maximum) / total.
struct SoftmaxPart {
  float maximum, total;
};

/// A panel of queries, one to a lane, against a block of keys. A line of the
/// panel holds kTileVectors vectors, of which the first `vectors` are used.
struct AttentionBlock {
  int vectors;
  /// Floats, or pairs of shorts: [step][lane].
  const char *queries;
  /// By lane.
  const float *queryScales;
  float cap;
  /// Null, or [key][lane].
  const float *bias;

  /// A key has a word for each step of the queries, which is its `width`. A
  /// word of values holds one float, or the shorts of two successive keys.
  StoredRows keys, values;
  /// Only for shorts. By key; the values' are relative to `valueUnit`.
  const float *keyScales, *valueScales;
  float valueUnit;

  /// The running softmax of each lane, and its sums of values, [column][lane].
  float *maxima, *totals, *outputs;
  /// A line for each key or column, and for a tile more.
  char *scores, *sums;
};

struct AttentionKernels {
  /// output = H * input * factor, with the H of coded rows. The two may be the
  /// same row, which is not empty.
  void (*rotateRow)(const float *input, float *output, int64_t width,
                    float factor);
  /// NaN if there is one.
  float (*findLargestMagnitude)(const float *numbers, int64_t count);
  void (*mergeMask)(const MaskBlock &);
  /// Replaces the scores by exp(score - maximum) * valueScales.
  SoftmaxPart (*softmaxRow)(const ScoreRow &);
  void (*attendFloats)(const AttentionBlock &);
  /// Null where products of shorts are too slow.
  void (*attendShorts)(const AttentionBlock &);

  /// These write rows of whole vectors, `stride` bytes apart. The last two take
  /// only coded rows, and leave their scales out.
  using Stage = void (*)(const StoredRows &, char *output, int64_t stride);
  Stage decode[kRowFormats], widen[kRowFormats], widenInPairs[kRowFormats];
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_ATTENTIONLAYOUT_H
