//===- Vector.h - Vector operations for all kernels -------------*- C++ -*-===//
//
// Kernels are templates over a traits struct `V`, which each instruction set
// defines in an anonymous namespace. Every instantiation is thereby private to
// its file, and wide instructions cannot leak to other callers. For the same
// reason kernels call no inline function of the standard library.
//
// `V` derives from VectorTraits and adds:
//   kTileRows, kTileVectors   the tile that fits the registers
//   Activation                uint8_t or uint16_t, the operand of `dot`; or
//                             int16_t, to use `dotShorts` for bytes too
//   dot(sum, x, w)            sum + the dot product within each word; wraps
//   dotShorts(sum, x, w)      the same for any pairs of int16_t
//   dotSmall(sum, x, w)       the same for bytes below 128 and int8_t; only
//                             needed if Activation has 16 bits
//   dotHalves(sum, x, w)      `dotSmall` within each half of a word; only
//                             needed with kSumsPairsInHalves
//   multiplyAdd(sum, x, w)    sum + x * w, fused or not
//   round(x)                  to nearest even; NaN gives 0 in the low 16 bits
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_VECTOR_H
#define QRT_CPU_KERNELS_VECTOR_H

#include "CPU/Kernels/Kernels.h"

#include <type_traits>

#define QRT_INLINE inline __attribute__((always_inline))
#define QRT_INLINE_BODY __attribute__((always_inline))
#define QRT_UNROLL _Pragma("GCC unroll 16")
#define QRT_NO_UNROLL _Pragma("GCC unroll 1")

namespace qrt::cpu {

constexpr int kCacheLineBytes = 64;

template <typename T, int Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * Count)));
};
template <typename T, int Count>
using Vector = typename VectorOf<T, Count>::Type;

/// How kernels read a quantized value of this size; see Decoder.
template <int Bytes>
using Quantized = std::conditional_t<Bytes == 1, uint8_t, int16_t>;

/// Defaults in the compiler's generic vectors, which `V` may override.
template <typename V, int Lanes>
struct VectorTraits {
  static constexpr int kLanes = Lanes;
  static constexpr int kBytes = Lanes * kWordBytes;
  /// Whether `dotShorts` takes no longer than the product of bytes.
  static constexpr bool kHasFastShorts = true;
  /// Whether `dotHalves` exists, and is faster than `dotSmall`.
  static constexpr bool kSumsPairsInHalves = false;
  using Floats = Vector<float, Lanes>;
  using Ints = Vector<int32_t, Lanes>;
  using Words = Vector<uint32_t, Lanes>;
  using Longs = Vector<int64_t, Lanes / 2>;

  /// Reads `bytes` and fills the rest with zeros.
  template <typename T>
  static QRT_INLINE T loadFirst(const void *address, int64_t bytes) {
    T value = {};
    __builtin_memcpy(&value, address, bytes);
    return value;
  }

  template <typename T>
  static QRT_INLINE void storeFirst(void *address, T value, int64_t bytes) {
    __builtin_memcpy(address, &value, bytes);
  }

  template <typename Narrow>
  static QRT_INLINE Ints widen(Narrow value) {
    return __builtin_convertvector(value, Ints);
  }

  static QRT_INLINE Ints widenSigned(Vector<int8_t, Lanes> value) {
    return __builtin_convertvector(value, Ints);
  }

  /// No step has a subnormal operand, which is slow.
  static QRT_INLINE Floats widenHalves(Vector<uint16_t, Lanes> halves) {
    Ints bits = V::widen(halves), magnitude = bits & 0x7fff;
    Ints normal = (magnitude << 13) + ((127 - 15) << 23);
    normal |= (magnitude >= 0x7c00) & (255 << 23);
    Ints small = (Ints)(__builtin_convertvector(magnitude, Floats) * 0x1p-24f);
    return (Floats)((Words)(magnitude < 0x400 ? small : normal) |
                    (Words)(bits & 0x8000) << 16);
  }

  /// Byte `index` of each word plus a power of two, which depends only on
  /// index % kPowers. The low byte of 2^23 and the second of 2^15 count ones.
  static constexpr int kPowers = 2;
  static QRT_INLINE Floats addToPower(Words words, int index) {
    int shift = index % 2 * 8;
    return (Floats)(((words >> (index / 2 * 16)) & (0xffu << shift)) |
                    uint32_t(127 + 23 - shift) << 23);
  }

  /// Keeps the low byte of each lane.
  static QRT_INLINE Vector<uint8_t, Lanes> narrow(Ints value) {
    return __builtin_convertvector(value, Vector<uint8_t, Lanes>);
  }

  static QRT_INLINE Vector<uint8_t, kBytes>
  narrowFour(const Ints (&values)[4]) {
    Vector<uint8_t, kBytes> bytes = {};
    for (int index = 0; index < kBytes; ++index)
      bytes[index] = uint8_t(values[index / Lanes][index % Lanes]);
    return bytes;
  }

  /// clamp(value + zeroPoint, low, high) as bytes, which may be signed or not.
  static QRT_INLINE Vector<uint8_t, kBytes>
  narrowClamped(const Ints (&values)[4], int32_t zeroPoint, int32_t low,
                int32_t high) {
    Ints clamped[4], least = low - zeroPoint - Ints{},
                     most = high - zeroPoint - Ints{};
    QRT_UNROLL
    for (int v = 0; v < 4; ++v) {
      clamped[v] = values[v] > least ? values[v] : least;
      clamped[v] = clamped[v] < most ? clamped[v] : most;
    }
    return V::narrowFour(clamped) + uint8_t(zeroPoint);
  }

  /// Field r of word i, of `bits` bits, is the byte at rows[r] + offset + i.
  static QRT_INLINE Ints interleave(const char *const *rows, int64_t offset,
                                    int count, int bits) {
    Words words = {};
    QRT_UNROLL
    for (int row = 0; row < count; ++row) {
      Vector<uint8_t, Lanes> bytes;
      __builtin_memcpy(&bytes, rows[row] + offset, Lanes);
      words |= (Words)V::widen(bytes) << row * bits;
    }
    return (Ints)words;
  }

  static QRT_INLINE Vector<float, Lanes / 2> roundLongs(Longs value) {
    return __builtin_convertvector(value, Vector<float, Lanes / 2>);
  }

  /// Replaces each of `count` bytes, at most one vector, by its table entry.
  static QRT_INLINE void lookup(const char *input, char *output, int64_t count,
                                const char *table) {
    for (int64_t index = 0; index < count; ++index)
      output[index] = table[uint8_t(input[index])];
  }

  static QRT_INLINE Ints dotSmall(Ints sum, Ints x, Ints w) {
    return V::dot(sum, x, w);
  }

  /// Both give `b` if either operand is NaN.
  static QRT_INLINE Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static QRT_INLINE Floats min(Floats a, Floats b) { return a < b ? a : b; }
};

/// Reads the first `bytes` of a T at any alignment.
template <typename V, typename T>
QRT_INLINE T load(const void *address, int64_t bytes = sizeof(T)) {
  if (bytes != sizeof(T))
    return V::template loadFirst<T>(address, bytes);
  T value;
  __builtin_memcpy(&value, address, sizeof(T));
  return value;
}

template <typename V, typename T>
QRT_INLINE void store(void *address, T value, int64_t bytes = sizeof(T)) {
  if (bytes != sizeof(T))
    return V::storeFirst(address, value, bytes);
  __builtin_memcpy(address, &value, sizeof(T));
}

/// Fetches as much as a step of a whole panel, `Distance` bytes after `step`.
/// The hardware's prefetcher alone stops at each page.
template <typename V, int Distance>
QRT_INLINE void prefetchAhead(const char *step) {
  QRT_UNROLL
  for (int line = 0; line < V::kTileVectors * V::kBytes;
       line += kCacheLineBytes)
    __builtin_prefetch(reinterpret_cast<const void *>(
        reinterpret_cast<uintptr_t>(step) + Distance + line));
}

/// x - 0 is x for every x, unlike x + 0, which loses the sign of -0.
template <typename V>
QRT_INLINE typename V::Floats splat(float value) {
  return value - typename V::Floats{};
}

template <typename V>
QRT_INLINE typename V::Floats toFloats(typename V::Ints value) {
  return __builtin_convertvector(value, typename V::Floats);
}

/// Calls body(index, count) on pieces of [0, size). All but the last have a
/// constant `count` of `Width`, so that their partial accesses fold away.
template <int Width, typename Body>
QRT_INLINE void forEachVector(int64_t size, Body body) {
  int64_t index = 0;
  for (; index + Width <= size; index += Width)
    body(index, Width);
  if (index < size)
    body(index, size - index);
}

/// Loads `count` quantized values as q - zero point.
template <typename V, int Bytes>
QRT_INLINE typename V::Ints loadCentered(const char *address, int64_t count,
                                         const Decoder &decoder) {
  auto q = load<V, Vector<Quantized<Bytes>, V::kLanes>>(address, count * Bytes);
  return (V::widen(q) ^ decoder.flip) - decoder.zeroPoint;
}

template <typename V, int Bytes>
QRT_INLINE typename V::Floats loadDecoded(const char *address, int64_t count,
                                          const Decoder &decoder) {
  return toFloats<V>(loadCentered<V, Bytes>(address, count, decoder)) *
         decoder.scale;
}

/// NaN passes through.
template <typename V>
QRT_INLINE typename V::Floats clamp(typename V::Floats value, float low,
                                    float high) {
  return V::min(splat<V>(high), V::max(splat<V>(low), value));
}

/// q - zero point before it is rounded to nearest even.
template <typename V>
QRT_INLINE typename V::Floats scaleAndClamp(typename V::Floats value,
                                            const Encoder &encoder,
                                            int32_t rounding) {
  value = rounding & QRT_ROUND_DIVIDE ? value / encoder.scale
                                      : value * encoder.inverseScale;
  value = clamp<V>(value, encoder.low, encoder.high);
  // The last bit of a tie below 2^22 is 0. Setting it moves ties away from zero
  // and takes no other value onto or across a tie.
  int32_t lastBit = rounding & QRT_ROUND_TIES_AWAY ? 1 : 0;
  return (typename V::Floats)((typename V::Ints)value | lastBit);
}

/// Stores `Vectors` vectors of `count` values each. Only a lone vector may be
/// partial. NaN passes the clamp and rounds to 0, so it becomes the zero point.
template <typename V, int Bytes, int Vectors>
QRT_INLINE void storeEncoded(char *address,
                             const typename V::Floats (&values)[Vectors],
                             int64_t count, const Encoder &encoder) {
  typename V::Floats scaled[Vectors];
  auto scale = [&](int32_t rounding) QRT_INLINE_BODY {
    QRT_UNROLL
    for (int v = 0; v < Vectors; ++v)
      scaled[v] = scaleAndClamp<V>(values[v], encoder, rounding);
  };
  // The constant folds the flags out of the usual case.
  __builtin_expect(encoder.rounding, 0) ? scale(encoder.rounding) : scale(0);
  typename V::Ints centered[Vectors];
  QRT_UNROLL
  for (int v = 0; v < Vectors; ++v)
    centered[v] = V::round(scaled[v]);

  if constexpr (Bytes == 1 && Vectors == 4)
    return store<V>(address,
                    V::narrowFour(centered) + uint8_t(encoder.zeroPoint));
  QRT_UNROLL
  for (int v = 0; v < Vectors; ++v, address += V::kLanes * Bytes) {
    if constexpr (Bytes == 1)
      store<V>(address, V::narrow(centered[v]) + uint8_t(encoder.zeroPoint),
               count);
    else
      store<V>(
          address,
          __builtin_convertvector(centered[v], Vector<uint16_t, V::kLanes>) +
              uint16_t(encoder.zeroPoint),
          count * Bytes);
  }
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_VECTOR_H
