//===- AttentionKernels.h - Attention for many queries ----------*- C++ -*-===//
//
// Each query has a lane, so both products are transposed:
//
//   scores[key][query]     = sum(keys[key][d] * queries[d][query])
//   outputs[column][query] = sum(values[key][column] * weights[key][query])
//
// Keys and values are thus broadcast from where they lie, and the softmax needs
// no sums across lanes.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_ATTENTIONKERNELS_H
#define QRT_CPU_KERNELS_ATTENTIONKERNELS_H

#include "CPU/Kernels/ConvertKernels.h"
#include "CPU/Kernels/SoftmaxKernels.h"
#include "CPU/Kernels/TileKernels.h"

namespace qrt::cpu {

template <typename V, Products Kind, int Vectors>
class BlockAttention {
  static constexpr bool kInShorts = Kind == kShortProducts;
  static constexpr bool kInBytes = Kind == kByteProducts;
  using Code = std::conditional_t<kInBytes, typename V::Activation, int16_t>;
  using Math = std::conditional_t<Kind == kFloatProducts, FloatMath<V>,
                                  IntegerMath<V, Code>>;
  using Floats = typename V::Floats;
  using Sums = typename Math::Sums;
  static constexpr int64_t kLineBytes = V::kTileVectors * V::kBytes;
  /// The fewest rows whose sums hide the latency of a product.
  static constexpr int kLastRows = 4;

public:
  static void run(const AttentionBlock &shared) {
    const AttentionBlock block = shared;
    multiply({block.keys.data, block.keys.stride, kWordBytes, block.keys.width,
              block.queries},
             block.keys.count, block.scores);
    Floats maxima[Vectors], totals[Vectors];
    if (block.bias || block.cap != 0)
      finishScores<false>(block, maxima);
    else
      finishScores<true>(block, maxima);
    if (kInBytes && block.maximum != Maximum::Running) {
      forEachVectorOfLine([&](int v, int) QRT_INLINE_BODY {
        float *maximum = block.maxima + v * V::kLanes;
        maxima[v] = V::max(load<V, Floats>(maximum), maxima[v]);
        store<V>(maximum, maxima[v]);
      });
      if (block.maximum == Maximum::Sought)
        return;
    }
    if (kInBytes && block.hasCoarseWeights)
      weighKeys<kInBytes>(block, maxima, totals);
    else
      weighKeys<false>(block, maxima, totals);
    multiply({block.values.data, kWordBytes, block.values.stride,
              block.values.count, block.scores},
             block.values.width, block.sums);
    accumulate(block, maxima, totals);
  }

private:
  /// Row r and step s of the left factor lie at r * rowStride + s * stepStride.
  struct Factors {
    const char *left;
    int64_t rowStride, stepStride, steps;
    const char *panel;
  };

  template <typename Body>
  static QRT_INLINE void forEachVectorOfLine(Body body) {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      body(v, v * V::kBytes);
  }

  /// Spare rows of the tile repeat row `last`.
  template <int Rows>
  static QRT_INLINE void multiplyTile(const Factors &factors, int64_t first,
                                      int64_t last, char *output) {
    const char *rows[Rows];
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      rows[r] = factors.left +
                (first + r < last ? first + r : last) * factors.rowStride;
    Sums sums[Rows][Vectors] = {};
    const char *line = factors.panel;
    int64_t offset = 0;
    _Pragma("GCC unroll 2") for (int64_t step = 0; step < factors.steps;
                                 ++step) {
      Sums w[Vectors];
      forEachVectorOfLine([&](int v, int at) QRT_INLINE_BODY {
        w[v] = load<V, Sums>(line + at);
      });
      QRT_UNROLL
      for (int r = 0; r < Rows; ++r) {
        Sums x = Math::broadcast(rows[r] + offset);
        forEachVectorOfLine([&](int v, int) QRT_INLINE_BODY {
          sums[r][v] = Math::step(sums[r][v], w[v], x);
        });
      }
      line += kLineBytes;
      offset += factors.stepStride;
    }
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r)
      forEachVectorOfLine([&](int v, int at) QRT_INLINE_BODY {
        store<V>(output + (first + r) * kLineBytes + at, sums[r][v]);
      });
  }

  static __attribute__((noinline)) void multiply(const Factors factors,
                                                 int64_t rows, char *output) {
    for (int64_t row = 0; row < rows;) {
      int64_t left = rows - row;
      if (left <= kLastRows || (left > V::kTileRows && left <= 2 * kLastRows)) {
        multiplyTile<kLastRows>(factors, row, rows - 1, output);
        row += kLastRows;
      } else {
        multiplyTile<V::kTileRows>(factors, row, rows - 1, output);
        row += V::kTileRows;
      }
    }
  }

  static QRT_INLINE Floats loadSums(const char *address) {
    if constexpr (Kind != kFloatProducts)
      return toFloats<V>(load<V, Sums>(address));
    else
      return load<V, Floats>(address);
  }

  /// Turns the products into scores, and finds the largest of each query.
  template <bool IsPlain>
  static QRT_INLINE void finishScores(const AttentionBlock &block,
                                      Floats (&maxima)[Vectors]) {
    Floats scales[Vectors];
    forEachVectorOfLine([&](int v, int) QRT_INLINE_BODY {
      scales[v] = load<V, Floats>(block.queryScales + v * V::kLanes);
      maxima[v] = splat<V>(kLowestMaximum);
    });
    const auto *bias = reinterpret_cast<const char *>(block.bias);
    for (int64_t key = 0; key < block.keys.count; ++key)
      forEachVectorOfLine([&](int v, int at) QRT_INLINE_BODY {
        int64_t place = key * kLineBytes + at;
        Floats scores = loadSums(block.scores + place);
        if constexpr (kInBytes)
          scores = V::multiplyAdd(splat<V>(block.keyOffsets[key]), scores,
                                  splat<V>(block.keyScales[key]));
        scores *= scales[v];
        if constexpr (kInShorts)
          scores *= block.keyScales[key];
        if (!IsPlain && block.cap != 0)
          scores = capScores<V>(scores, block.cap);
        if (!IsPlain && bias)
          scores = addBias(scores, load<V, Floats>(bias + place));
        store<V>(block.scores + place, scores);
        maxima[v] = V::max(scores, maxima[v]);
      });
  }

  /// Turns the scores into the panel of the second product. They are taken
  /// relative to the block's own maximum, so that codes keep all their bits.
  template <bool IsCoarse>
  static QRT_INLINE void weighKeys(const AttentionBlock &block,
                                   const Floats (&maxima)[Vectors],
                                   Floats (&totals)[Vectors]) {
    forEachVectorOfLine([&](int v, int at) QRT_INLINE_BODY {
      char *column = block.scores + at;
      Floats total = {};
      auto weigh = [&](int64_t key) QRT_INLINE_BODY {
        Floats x = load<V, Floats>(column + key * kLineBytes) - maxima[v];
        Floats weights = IsCoarse   ? expAsByte<V>(x)
                         : kInBytes ? expOfNegative<V>(x) * UINT8_MAX
                                    : expOfNegative<V>(x);
        total += weights;
        return weights;
      };
      if constexpr (Kind != kFloatProducts) {
        using Words = typename V::Words;
        constexpr int kPerWord = kWordBytes / sizeof(Code);
        forEachVector<kPerWord>(
            block.keys.count, [&](int64_t key, int64_t count) QRT_INLINE_BODY {
              Words codes = {};
              QRT_UNROLL
              for (int place = 0; place < count; ++place) {
                Floats weights = weigh(key + place);
                if constexpr (kInShorts)
                  weights *= block.valueScales[key + place];
                codes |= (Words)V::round(weights) << place * (32 / kPerWord);
              }
              store<V>(column + key / kPerWord * kLineBytes, codes);
            });
      } else {
        for (int64_t key = 0; key < block.keys.count; ++key)
          store<V>(column + key * kLineBytes, weigh(key));
      }
      totals[v] = total;
    });
  }

  /// Brings the earlier keys and this block to one maximum, and adds them.
  static QRT_INLINE void accumulate(const AttentionBlock &block,
                                    const Floats (&maxima)[Vectors],
                                    const Floats (&totals)[Vectors]) {
    Floats earlier[Vectors], own[Vectors];
    forEachVectorOfLine([&](int v, int) QRT_INLINE_BODY {
      float *maximum = block.maxima + v * V::kLanes;
      float *total = block.totals + v * V::kLanes;
      Floats before = load<V, Floats>(maximum);
      Floats after = V::max(before, maxima[v]);
      earlier[v] = expOfNegative<V>(before - after);
      own[v] = expOfNegative<V>(maxima[v] - after);
      store<V>(maximum, after);
      store<V>(total, load<V, Floats>(total) * earlier[v] + totals[v] * own[v]);
      if constexpr (kInShorts)
        own[v] *= block.valueUnit;
    });
    auto *outputs = reinterpret_cast<char *>(block.outputs);
    for (int64_t column = 0; column < block.values.width; ++column)
      forEachVectorOfLine([&](int v, int at) QRT_INLINE_BODY {
        int64_t place = column * kLineBytes + at;
        Floats sums = loadSums(block.sums + place);
        if constexpr (kInBytes)
          sums = V::multiplyAdd(totals[v] * block.columnMeans[column], sums,
                                splat<V>(block.columnScales[column]));
        store<V>(outputs + place,
                 V::multiplyAdd(load<V, Floats>(outputs + place) * earlier[v],
                                sums, own[v]));
      });
  }
};

/// The last panel of a matrix may do with half the vectors, or fewer.
template <typename V, Products Kind, int Vectors = V::kTileVectors>
void attend(const AttentionBlock &block) {
  if constexpr (Vectors > 1)
    if (block.vectors <= Vectors / 2)
      return attend<V, Kind, Vectors / 2>(block);
  BlockAttention<V, Kind, Vectors>::run(block);
}

template <typename V>
constexpr AttentionKernels makeAttentionKernels() {
  AttentionKernels kernels = {};
  kernels.rotateRow = rotateRow<V>;
  kernels.findLargestMagnitude = findLargestMagnitude<V>;
  kernels.mergeMask = mergeMask<V>;
  kernels.softmaxRow = softmaxRow<V>;
  kernels.attend[kFloatProducts] = attend<V, kFloatProducts>;
  kernels.attend[kByteProducts] = attend<V, kByteProducts>;
  kernels.measureColumns = measureColumns<V>;
  kernels.normalizeRows = normalizeRows<V>;
  kernels.decode[kHalfRows] = decodeRows<V, kHalfRows>;
  kernels.decode[kByteRows] = decodeRows<V, kByteRows>;
  kernels.decode[kNibbleRows] = decodeRows<V, kNibbleRows>;
  if constexpr (V::kHasFastShorts) {
    kernels.attend[kShortProducts] = attend<V, kShortProducts>;
    kernels.widen[kByteRows] = widenRows<V, kByteRows>;
    kernels.widen[kNibbleRows] = widenRows<V, kNibbleRows>;
    kernels.widenInPairs[kByteRows] = widenRowsInPairs<V, kByteRows>;
    kernels.widenInPairs[kNibbleRows] = widenRowsInPairs<V, kNibbleRows>;
  }
  return kernels;
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_ATTENTIONKERNELS_H
