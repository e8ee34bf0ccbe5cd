//===- Linear.h - Checks that the calls on linear layers share --*- C++ -*-===//

#ifndef QRT_CPU_LINEAR_H
#define QRT_CPU_LINEAR_H

#include "CPU/PackedLayer.h"

namespace qrt::cpu {

/// Describes the packed `layer` as a linear layer with the descriptor `desc`.
qrt_status describePackedCall(const Checker &check, const PackedLayer &layer,
                              const qrt_linear_desc *desc, LayerInfo &info);

/// Checks the tensors of a call, and finds its `geometry`.
qrt_status checkLinearCall(const Checker &check, const LayerInfo &info,
                           const qrt_tensor *input, const qrt_tensor *rowScales,
                           const qrt_tensor *residual, const qrt_tensor *output,
                           Geometry &geometry);

} // namespace qrt::cpu

#endif // QRT_CPU_LINEAR_H
