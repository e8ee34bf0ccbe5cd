//===- Vector.h - Vector operations for all kernels -------------*- C++ -*-===//
//
// Kernels are templates over a traits struct `V`, which each instruction set
// defines in an anonymous namespace. Every instantiation is thereby private to
// its file, and wide instructions cannot leak to other callers. For the same
// reason kernels call no inline function of the standard library.
//
// `V` derives from VectorTraits and adds:
//   kTileRows, kTileVectors   the tile that fits the registers
//   Activation                uint8_t or uint16_t, the operand of `dot`
//   dot(sum, x, w)            sum + the dot product within each word; wraps
//   multiplyAdd(sum, x, w)    sum + x * w, fused or not
//   round(x)                  to nearest even; NaN gives a low byte of 0
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_VECTOR_H
#define QRT_CPU_KERNELS_VECTOR_H

#include "CPU/Kernels/Kernels.h"

#define QRT_INLINE inline __attribute__((always_inline))
#define QRT_INLINE_BODY __attribute__((always_inline))
#define QRT_UNROLL _Pragma("GCC unroll 8")

namespace qrt::cpu {

template <typename T, int Count>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * Count)));
};
template <typename T, int Count>
using Vector = typename VectorOf<T, Count>::Type;

/// Defaults in the compiler's generic vectors, which `V` may override.
template <typename V, int Lanes>
struct VectorTraits {
  static constexpr int kLanes = Lanes;
  static constexpr int kBytes = Lanes * kWordBytes;
  using Floats = Vector<float, Lanes>;
  using Ints = Vector<int32_t, Lanes>;
  using Words = Vector<uint32_t, Lanes>;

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
template <typename V>
QRT_INLINE typename V::Ints loadCentered(const char *address, int64_t count,
                                         const Decoder &decoder) {
  auto bytes = load<V, Vector<uint8_t, V::kLanes>>(address, count);
  return (V::widen(bytes) ^ decoder.flip) - decoder.zeroPoint;
}

template <typename V>
QRT_INLINE typename V::Floats loadDecoded(const char *address, int64_t count,
                                          const Decoder &decoder) {
  return toFloats<V>(loadCentered<V>(address, count, decoder)) * decoder.scale;
}

/// NaN passes through.
template <typename V>
QRT_INLINE typename V::Floats clamp(typename V::Floats value, float low,
                                    float high) {
  return V::min(splat<V>(high), V::max(splat<V>(low), value));
}

/// q - zero point in the low byte of each lane. NaN passes the clamp and rounds
/// to 0, so it becomes the zero point.
template <typename V>
QRT_INLINE typename V::Ints encodeCentered(typename V::Floats value,
                                           const Encoder &encoder) {
  return V::round(
      clamp<V>(value * encoder.inverseScale, encoder.low, encoder.high));
}

template <typename V>
QRT_INLINE void storeEncoded(char *address, typename V::Floats value,
                             int64_t count, const Encoder &encoder) {
  store<V>(address,
           V::narrow(encodeCentered<V>(value, encoder)) +
               uint8_t(encoder.zeroPoint),
           count);
}

/// Four vectors of floats make one whole vector of bytes.
template <typename V>
QRT_INLINE void storeEncodedFour(char *address,
                                 const typename V::Floats (&values)[4],
                                 const Encoder &encoder) {
  typename V::Ints centered[4];
  QRT_UNROLL
  for (int v = 0; v < 4; ++v)
    centered[v] = encodeCentered<V>(values[v], encoder);
  store<V>(address, V::narrowFour(centered) + uint8_t(encoder.zeroPoint));
}

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_VECTOR_H
