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

/// What the tiles of attention multiply.
enum Products {
  kFloatProducts,
  /// Queries and weights of 15 bits, by the codes of coded rows.
  kShortProducts,
  /// Unsigned queries and weights by signed keys and values, each code as wide
  /// as Kernels::integerBytes.
  kByteProducts,
  kProductKinds
};

/// What the weights of a block are relative to.
enum class Maximum {
  /// The largest score of the block.
  Running,
  /// The block only raises `maxima`, and weighs nothing.
  Sought,
  /// `maxima`, which covers all keys.
  Known
};

/// Each array is by column.
struct ColumnStatistics {
  float *means, *meanSquares, *lowest, *highest;
};

/// A panel of queries, one to a lane, against a block of keys. A line of the
/// panel holds kTileVectors vectors, of which the first `vectors` are used.
struct AttentionBlock {
  int vectors;
  Maximum maximum;
  /// Words of floats or of codes: [step][lane].
  const char *queries;
  /// By lane.
  const float *queryScales;
  float cap;
  /// Null, or [key][lane].
  const float *bias;

  /// A key has a word for each step of the queries, which is its `width`. A
  /// word of values holds one float, or the codes of successive keys.
  StoredRows keys, values;
  /// By key: score = sum * keyScale + keyOffset. Only bytes have offsets.
  const float *keyScales, *keyOffsets;
  /// Only for shorts. By key, and relative to `valueUnit`.
  const float *valueScales;
  float valueUnit;
  /// Only for bytes: value = code * columnScale + columnMean.
  const float *columnScales, *columnMeans;
  /// Whether a weight may differ from the nearest byte to the exact one.
  bool hasCoarseWeights;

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
  /// That of shorts is null where they are too slow.
  void (*attend[kProductKinds])(const AttentionBlock &);
  /// These take rows of floats. A mean is not finite unless its column is.
  void (*measureColumns)(const StoredRows &, const ColumnStatistics &);
  /// output = (row - centres) * factors, where null `centres` are 0.
  void (*normalizeRows)(const StoredRows &, const float *centres,
                        const float *factors, float *output);

  /// These write rows of whole vectors, `stride` bytes apart. The last two take
  /// only coded rows, and leave their scales out.
  using Stage = void (*)(const StoredRows &, char *output, int64_t stride);
  Stage decode[kRowFormats], widen[kRowFormats], widenInPairs[kRowFormats];
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_ATTENTIONLAYOUT_H
