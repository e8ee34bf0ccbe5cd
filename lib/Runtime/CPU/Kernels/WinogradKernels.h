//===- WinogradKernels.h - The transforms of F(4x4, 3x3) --------*- C++ -*-===//
//
// The points are 0, 1, -1, 2, -2 and infinity. Along one axis, the weights are
// scaled to integers and the result is 24 times the sum. In two dimensions, a
// byte then grows at most 100-fold as an input and 144-fold as a weight, so
// both fit 16 bits.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_WINOGRADKERNELS_H
#define QRT_CPU_KERNELS_WINOGRADKERNELS_H

#include "CPU/Kernels/Vector.h"

namespace qrt::cpu {

template <typename V, bool IsInteger>
class WinogradTransforms {
  using Shorts = Vector<int16_t, 2 * V::kLanes>;
  using Operands = std::conditional_t<IsInteger, Shorts, typename V::Floats>;
  using Sums =
      std::conditional_t<IsInteger, typename V::Words, typename V::Floats>;
  static constexpr int kHalves = IsInteger ? 2 : 1;
  static constexpr int kSide = kWinogradSide;

  /// Half 0 of a word is its even bytes, and half 1 its odd ones.
  static QRT_INLINE Operands widen(typename V::Words words, int half) {
    if constexpr (IsInteger)
      return (Shorts)((Vector<uint16_t, 2 * V::kLanes>)words
                      << 8 * (1 - half)) >>
             8;
    else
      return (Operands)words;
  }

  static QRT_INLINE void mix(const Operands (&d)[kSide], Operands (&t)[kSide]) {
    Operands a = d[4] - d[2] * 4, b = d[3] - d[1] * 4;
    Operands c = d[4] - d[2], e = (d[3] - d[1]) * 2;
    t[0] = (d[0] - d[2]) * 4 + c;
    t[1] = a + b;
    t[2] = a - b;
    t[3] = c + e;
    t[4] = c - e;
    t[5] = d[5] - d[3] - e * 2;
  }

  static QRT_INLINE void mix(const Operands (&g)[3], Operands (&u)[kSide]) {
    Operands ends = (g[0] + g[2]) * -4, far = g[0] + g[2] * 4;
    u[0] = g[0] * 6;
    u[1] = ends - g[1] * 4;
    u[2] = ends + g[1] * 4;
    u[3] = far + g[1] * 2;
    u[4] = far - g[1] * 2;
    u[5] = g[2] * 6;
  }

  static QRT_INLINE void mix(const Sums (&m)[kSide], Sums (&y)[kWinogradTile]) {
    Sums nearSum = m[1] + m[2], nearGap = m[1] - m[2];
    Sums farSum = m[3] + m[4], farGap = m[3] - m[4];
    y[0] = m[0] + nearSum + farSum;
    y[1] = nearGap + farGap * 2;
    y[2] = nearSum + farSum * 4;
    y[3] = nearGap + farGap * 8 + m[5] * 4;
  }

  /// Mixes a square along both axes. read(y, x) and write(y, x, value) reach
  /// it.
  template <typename T, int From, int To, typename Read, typename Write>
  static QRT_INLINE void mixSquare(Read read, Write write) {
    T middle[To][From];
    QRT_NO_UNROLL
    for (int x = 0; x < From; ++x) {
      T from[From], to[To];
      QRT_UNROLL
      for (int y = 0; y < From; ++y)
        from[y] = read(y, x);
      mix(from, to);
      QRT_UNROLL
      for (int y = 0; y < To; ++y)
        middle[y][x] = to[y];
    }
    QRT_NO_UNROLL
    for (int y = 0; y < To; ++y) {
      T to[To];
      mix(middle[y], to);
      QRT_UNROLL
      for (int x = 0; x < To; ++x)
        write(y, x, to[x]);
    }
  }

public:
  static void input(const WinogradInput &shared) {
    const WinogradInput tile = shared;
    forEachVector<V::kBytes>(
        tile.pixelBytes, [&](int64_t first, int64_t count) QRT_INLINE_BODY {
          QRT_UNROLL
          for (int half = 0; half < kHalves; ++half)
            mixSquare<Operands, kSide, kSide>(
                [&](int y, int x) QRT_INLINE_BODY {
                  return widen(load<V, typename V::Words>(
                                   tile.pixels[y * kSide + x] + first, count) ^
                                   tile.flip,
                               half);
                },
                [&](int y, int x, Operands value) QRT_INLINE_BODY {
                  store<V>(tile.output + (y * kSide + x) * tile.pointStride +
                               first * kHalves + half * V::kBytes,
                           value);
                });
        });
  }

  static void weights(const WinogradWeights &shared) {
    const WinogradWeights chunk = shared;
    for (int64_t step = 0; step < chunk.steps; ++step)
      for (int64_t column = 0; column < chunk.stepBytes; column += V::kBytes) {
        const char *source =
            chunk.interleaved + step * chunk.stepBytes + column;
        QRT_UNROLL
        for (int half = 0; half < kHalves; ++half) {
          char *target =
              chunk.output + (step * kHalves + half) * chunk.stepBytes + column;
          mixSquare<Operands, 3, kSide>(
              [&](int y, int x) QRT_INLINE_BODY {
                return widen(load<V, typename V::Words>(
                                 source + (y * 3 + x) * chunk.tapStride),
                             half);
              },
              [&](int y, int x, Operands value) QRT_INLINE_BODY {
                store<V>(target + (y * kSide + x) * chunk.pointStride, value);
              });
        }
      }
  }

  static void output(const char *products, int64_t stepBytes, char *sums,
                     int64_t lineBytes) {
    for (int64_t column = 0; column < stepBytes; column += V::kBytes)
      mixSquare<Sums, kSide, kWinogradTile>(
          [&](int y, int x) QRT_INLINE_BODY {
            return load<V, Sums>(products + (y * kSide + x) * stepBytes +
                                 column);
          },
          [&](int y, int x, Sums value) QRT_INLINE_BODY {
            char *address = sums + y * lineBytes + x * stepBytes + column;
            // 576 = 9 * 2^6, and 9 has an inverse modulo 2^32.
            if constexpr (IsInteger)
              store<V>(address, (typename V::Ints)(value * 0x38e38e39u) >> 6);
            else
              store<V>(address, value * (1.0f / 576));
          });
  }
};

template <typename V, bool IsInteger>
constexpr WinogradKernels makeWinogradKernels() {
  using Transforms = WinogradTransforms<V, IsInteger>;
  return {Transforms::input, Transforms::weights, Transforms::output};
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_WINOGRADKERNELS_H
