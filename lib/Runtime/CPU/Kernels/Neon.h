//===- Neon.h - Traits that the Arm instruction sets share ------*- C++ -*-===//

#ifndef QRT_CPU_KERNELS_NEON_H
#define QRT_CPU_KERNELS_NEON_H

#include "CPU/Kernels/Vector.h"

#include <arm_neon.h>

namespace qrt::cpu {

/// `max` and `min` keep their defaults: FMAX and FMAXNM treat NaN and the
/// signs of zero differently.
template <typename V>
struct NeonTraits : VectorTraits<V, 4> {
  using Floats = Vector<float, 4>;
  using Ints = Vector<int32_t, 4>;
  using Bytes = Vector<uint8_t, 16>;

  static constexpr int kTileVectors = 4;
  static constexpr bool kHasFastShorts = false;
  using Activation = uint8_t;

  /// Bytes below 128 are the same as int8_t.
  static QRT_INLINE Ints dotSmall(Ints sum, Ints x, Ints w) {
    return (Ints)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
  }
  static QRT_INLINE Ints dotShorts(Ints sum, Ints x, Ints w) {
    auto a = (int16x8_t)x, b = (int16x8_t)w;
    return add(sum,
               (Ints)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)),
                                vmull_high_s16(a, b)));
  }
  /// Both wrap.
  static QRT_INLINE Ints add(Ints a, Ints b) {
    return (Ints)vaddq_u32((uint32x4_t)a, (uint32x4_t)b);
  }
  static QRT_INLINE Ints subtract(Ints a, Ints b) {
    return (Ints)vsubq_u32((uint32x4_t)a, (uint32x4_t)b);
  }
  static QRT_INLINE Floats multiplyAdd(Floats sum, Floats x, Floats w) {
    return (Floats)vfmaq_f32((float32x4_t)sum, (float32x4_t)x, (float32x4_t)w);
  }
  /// NaN gives 0.
  static QRT_INLINE Ints round(Floats x) {
    return (Ints)vcvtnq_s32_f32((float32x4_t)x);
  }

  static QRT_INLINE Ints widen(Vector<uint8_t, 4> x) {
    uint16x8_t shorts = vmovl_u8((uint8x8_t)vdup_n_u32((uint32_t)x));
    return (Ints)vmovl_u16(vget_low_u16(shorts));
  }
  static QRT_INLINE Ints widen(Vector<uint16_t, 4> x) {
    return (Ints)vmovl_u16((uint16x4_t)x);
  }
  static QRT_INLINE Ints widen(Vector<int16_t, 4> x) {
    return (Ints)vmovl_s16((int16x4_t)x);
  }
  static QRT_INLINE Floats widenHalves(Vector<uint16_t, 4> x) {
    return (Floats)vcvt_f32_f16((float16x4_t)x);
  }
  /// The even halves of words, then the even bytes of those.
  static QRT_INLINE Bytes narrowFour(const Ints (&x)[4]) {
    return (Bytes)vuzp1q_u8(
        (uint8x16_t)vuzp1q_u16((uint16x8_t)x[0], (uint16x8_t)x[1]),
        (uint8x16_t)vuzp1q_u16((uint16x8_t)x[2], (uint16x8_t)x[3]));
  }

  /// TBX reads 64 entries, and keeps the bytes whose index lies beyond them.
  static QRT_INLINE void lookup(const char *input, char *output, int64_t count,
                                const char *table) {
    const auto *entries = reinterpret_cast<const uint8_t *>(table);
    Bytes x = load<V, Bytes>(input, count);
    uint8x16_t found = {};
    QRT_UNROLL
    for (int first = 0; first < kTableBytes; first += 64)
      found = vqtbx4q_u8(found, vld1q_u8_x4(entries + first),
                         (uint8x16_t)(x - uint8_t(first)));
    store<V>(output, (Bytes)found, count);
  }
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_NEON_H
