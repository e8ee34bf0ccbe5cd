//===- Taming.h - Byte weights that cannot saturate AVX2 --------*- C++ -*-===//
//
// vpmaddubsw adds two products of u8 and i8 into an i16, which overflows only
// if both weights have one sign and magnitudes that sum to more than 128. Such
// pairs are rare, so one weight of each moves to an extra step at the end of
// its panel. Each extra step shifts the later panels by a full-width step.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_TAMING_H
#define QRT_CPU_TAMING_H

#include "CPU/Layer.h"

namespace qrt::cpu {

/// Packs the layer's weights as bytes, if its instruction set gains from that
/// and few extra steps do. Then sets `packing.isTamed`.
qrt_status packTamedWeights(Context &context, Layer &layer,
                            const qrt_tensor &weight);

} // namespace qrt::cpu

#endif // QRT_CPU_TAMING_H
