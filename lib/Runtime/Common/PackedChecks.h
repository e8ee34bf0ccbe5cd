//===- PackedChecks.h - Arguments of packed matrices ------------*- C++ -*-===//

#ifndef QRT_COMMON_PACKEDCHECKS_H
#define QRT_COMMON_PACKEDCHECKS_H

#include "Common/Buffer.h"
#include "Common/Floats.h"
#include "Common/LayerChecks.h"
#include "Common/Sizes.h"

namespace qrt {

/// The arguments of packed_prepare.
struct PackedSource {
  int64_t groupCount() const { return groups->shape[0]; }
  int32_t bits(int64_t group) const {
    return dataOf<int32_t>(groups)[2 * group];
  }
  int32_t size(int64_t group) const {
    return dataOf<int32_t>(groups)[2 * group + 1];
  }
  /// The streams of one row's groups.
  const uint8_t *codesOf(int64_t row) const {
    return dataOf<uint8_t>(codes) + row * codes->shape[1];
  }
  float scale(int64_t row, int64_t group) const {
    float value = 0;
    readFloats(*scales, row * groupCount() + group, 1, &value);
    return value;
  }

  const qrt_tensor *codes, *groups, *scales, *zeroPoints, *permutation;
};

/// The bytes that hold a stream of `count` codes.
inline int64_t streamBytes(int64_t bits, int64_t count) {
  return divideCeil(bits * count, 8);
}

/// Code number `index` of a stream of `bits`-bit codes.
inline int readCode(const uint8_t *stream, int bits, int64_t index) {
  int64_t first = index * bits / 8, last = ((index + 1) * bits - 1) / 8;
  int window = stream[first] | stream[last] << 8;
  return window >> index * bits % 8 & ((1 << bits) - 1);
}

/// Checks the arguments of packed_prepare, and fills `spec`.
qrt_status checkPrepare(const Checker &check, const qrt_packed_desc *desc,
                        const PackedSource &source, LayerSpec &spec);

/// Adds `desc` to `spec`, which starts as the layer's.
qrt_status readPackedDescriptor(const Checker &check,
                                const qrt_linear_desc *desc, LayerSpec &spec);
/// Does that to the spec of `call`, then continues like checkLinear.
qrt_status checkPackedLinear(const Checker &check, const qrt_linear_desc *desc,
                             LayerCall &call);

} // namespace qrt

#endif // QRT_COMMON_PACKEDCHECKS_H
