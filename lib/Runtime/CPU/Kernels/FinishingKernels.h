//===- FinishingKernels.h - Tiles that finish their sums --------*- C++ -*-===//
//
// Short products spend as long on the epilogue as on the sums, so these apply
// the usual ones in registers. Their bits are those of EpilogueKernels.h.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_FINISHINGKERNELS_H
#define QRT_CPU_KERNELS_FINISHINGKERNELS_H

#include "CPU/Kernels/TileKernels.h"

namespace qrt::cpu {

/// The end of an epilogue that Gemm::requantizesSimply accepts.
template <typename V>
class ByteEncoder {
public:
  explicit QRT_INLINE ByteEncoder(const Encoder &encoder)
      : inverseScale(encoder.inverseScale), zeroPoint(encoder.zeroPoint),
        // Rounding is monotonic, so the clamp may follow it.
        low(V::round(splat<V>(encoder.low))[0] + zeroPoint),
        high(V::round(splat<V>(encoder.high))[0] + zeroPoint) {}

  QRT_INLINE Vector<uint8_t, V::kBytes>
  operator()(const typename V::Floats (&values)[4]) const {
    typename V::Ints centered[4];
    QRT_UNROLL
    for (int v = 0; v < 4; ++v)
      centered[v] = V::round(values[v] * inverseScale);
    return V::narrowClamped(centered, zeroPoint, low, high);
  }

private:
  float inverseScale;
  int32_t zeroPoint, low, high;
};

/// Stores `count` bytes of piece `index` of `bytes`.
template <typename V, int Bytes>
QRT_INLINE void storePiece(char *address, Vector<uint8_t, V::kBytes> bytes,
                           int index, int64_t count = Bytes) {
  store<V>(address,
           load<V, Vector<uint8_t, Bytes>>(
               reinterpret_cast<const char *>(&bytes) + index * Bytes),
           count);
}

enum class Finish { Bytes, BytesWithResidual, Floats };

/// `IsWhole`: the last vector is full.
template <typename V, Finish How, int Rows, int Vectors, bool IsWhole>
QRT_INLINE void finishSums(const typename V::Ints (&sums)[Rows][Vectors],
                           const SumTile &out, int64_t firstRow,
                           const Decoder &decoder,
                           const ByteEncoder<V> &encode) {
  using Floats = typename V::Floats;
  const int64_t columns = IsWhole ? Vectors * V::kLanes : out.columns;
  auto countOf = [&](int v) QRT_INLINE_BODY {
    return v + 1 < Vectors ? V::kLanes : columns - v * V::kLanes;
  };
  auto indexOf = [&](int r, int v) QRT_INLINE_BODY {
    return (firstRow + r) * out.stride + v * V::kLanes;
  };
  if constexpr (How == Finish::Floats) {
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      Floats y[Vectors];
      auto update = [&](auto step) QRT_INLINE_BODY {
        QRT_UNROLL
        for (int v = 0; v < Vectors; ++v)
          step(v, v * V::kLanes);
      };
      update([&](int v, int column) QRT_INLINE_BODY {
        y[v] = load<V, Floats>(out.multipliers + column);
      });
      if (out.rowScales)
        update([&](int v, int)
                   QRT_INLINE_BODY { y[v] *= out.rowScales[firstRow + r]; });
      update([&](int v, int)
                 QRT_INLINE_BODY { y[v] *= toFloats<V>(sums[r][v]); });
      if (out.bias)
        update([&](int v, int column) QRT_INLINE_BODY {
          y[v] += load<V, Floats>(out.bias + column);
        });
      if (out.residual)
        update([&](int v, int) QRT_INLINE_BODY {
          y[v] += load<V, Floats>(out.residual + indexOf(r, v) * kWordBytes,
                                  countOf(v) * kWordBytes);
        });
      update([&](int v, int) QRT_INLINE_BODY {
        store<V>(out.output + indexOf(r, v) * kWordBytes, y[v],
                 countOf(v) * kWordBytes);
      });
    }
  } else {
    // Four vectors become one of bytes: a row, or several narrow ones.
    constexpr int kGroupRows = 4 / Vectors, kRowVectors = 4 / kGroupRows;
    // The low bits of 2^23 count in ones.
    constexpr int32_t kShiftBits = 0x4b000000;
    QRT_UNROLL
    for (int first = 0; first < Rows; first += kGroupRows) {
      Floats y[4] = {};
      QRT_UNROLL
      for (int slot = 0; slot < 4; ++slot) {
        int r = first + slot / kRowVectors, v = slot % kRowVectors;
        if (r >= Rows || v >= Vectors)
          continue;
        y[slot] = toFloats<V>(sums[r][v]) *
                  load<V, Floats>(out.multipliers + v * V::kLanes);
        if constexpr (How == Finish::BytesWithResidual) {
          auto q = load<V, Vector<uint8_t, V::kLanes>>(
              out.residual + indexOf(r, v), countOf(v));
          y[slot] += ((Floats)(V::widen(q) ^ (decoder.flip | kShiftBits)) -
                      (0x1p23f + decoder.zeroPoint)) *
                     decoder.scale;
        }
      }
      auto bytes = encode(y);
      QRT_UNROLL
      for (int r = first; r < first + kGroupRows; ++r)
        if (r < Rows)
          storePiece<V, kRowVectors * V::kLanes>(out.output + indexOf(r, 0),
                                                 bytes, r - first, columns);
    }
  }
}

/// Computes `out.rows / Rows` tiles, one below the other.
template <typename V, typename Math, Finish How, int Rows, int Vectors>
__attribute__((noinline)) void multiplyAndFinishAs(const Tile &sharedTile,
                                                   const Epilogue &epilogue,
                                                   const SumTile &sharedOut) {
  // Stores to the output cannot alias these copies.
  Tile tile = sharedTile;
  const SumTile out = sharedOut;
  const Decoder decoder = epilogue.residual;
  const ByteEncoder<V> encode(epilogue.output);
  for (int64_t row = 0; row < out.rows; row += Rows) {
    typename V::Ints sums[Rows][Vectors];
    QRT_UNROLL
    for (int r = 0; r < Rows; ++r) {
      QRT_UNROLL
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] = load<V, typename V::Ints>(out.corrections + v * V::kLanes);
    }
    if (tile.resume) {
      QRT_UNROLL
      for (int r = 0; r < Rows; ++r) {
        QRT_UNROLL
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = (typename V::Ints)(
              (typename V::Words)sums[r][v] +
              load<V, typename V::Words>(tile.sums + ((row + r) * Vectors + v) *
                                                         V::kBytes));
      }
    }
    addSteps<V, Math, false>(tile, sums);
    if (out.columns == Vectors * V::kLanes)
      finishSums<V, How, Rows, Vectors, true>(sums, out, row, decoder, encode);
    else
      finishSums<V, How, Rows, Vectors, false>(sums, out, row, decoder, encode);
    tile.rows += Rows;
    tile.prefetch += tile.steps * tile.prefetchStride;
  }
}

template <typename V, typename Math = IntegerMath<V, typename V::Activation>,
          int Rows = V::kTileRows, int Vectors = V::kTileVectors>
void multiplyAndFinish(const Tile &tile, const Epilogue &epilogue,
                       const SumTile &out) {
  if constexpr (Vectors > 1)
    if (tile.vectors < Vectors)
      return multiplyAndFinish<V, Math, Rows, Vectors - 1>(tile, epilogue, out);
  if constexpr (Rows == V::kTileRows)
    if (tile.rowCount < Rows)
      return multiplyAndFinish<V, Math, Rows - 1, Vectors>(tile, epilogue, out);
  if (epilogue.outputType == QRT_F32)
    multiplyAndFinishAs<V, Math, Finish::Floats, Rows, Vectors>(tile, epilogue,
                                                                out);
  else if (out.residual)
    multiplyAndFinishAs<V, Math, Finish::BytesWithResidual, Rows, Vectors>(
        tile, epilogue, out);
  else
    multiplyAndFinishAs<V, Math, Finish::Bytes, Rows, Vectors>(tile, epilogue,
                                                               out);
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_FINISHINGKERNELS_H
