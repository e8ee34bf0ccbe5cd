//===- CallChecks.h - Arguments of calls without weights --------*- C++ -*-===//

#ifndef QRT_COMMON_CALLCHECKS_H
#define QRT_COMMON_CALLCHECKS_H

#include "Common/Window.h"

namespace qrt {

qrt_status checkNotNegative(const Checker &check, const char *name,
                            int64_t value);

qrt_status checkMatmul(const Checker &check, const qrt_matmul_desc &desc,
                       const qrt_tensor *lhs, const qrt_tensor *rhs,
                       const qrt_tensor *residual, const qrt_tensor *output);

qrt_status checkQuantize(const Checker &check, const qrt_convert_desc &desc,
                         const qrt_tensor *input, const qrt_tensor *output);
qrt_status checkDequantize(const Checker &check, const qrt_convert_desc &desc,
                           const qrt_tensor *input, const qrt_tensor *output);
qrt_status checkQuantizeRows(const Checker &check, const qrt_tensor *input,
                             const qrt_tensor *output,
                             const qrt_tensor *rowScales);
/// The scale of a column of zeros in weight_quantize.
constexpr float kSmallestWeightScale = 1e-30f;
qrt_status checkWeightQuantize(const Checker &check,
                               const qrt_weight_quantize_desc *desc,
                               const qrt_tensor *weight,
                               const qrt_tensor *codes,
                               const qrt_tensor *scales);
qrt_status checkLookup(const Checker &check, const qrt_tensor *input,
                       const qrt_tensor *table, const qrt_tensor *output);

/// The fields that only average pooling reads, and the input encoding.
qrt_status checkAverage(const Checker &check, const qrt_pool2d_desc &desc);
/// The window and the tensors of either pooling. Finds `geometry`.
qrt_status checkPool(const Checker &check, const qrt_pool2d_desc &desc,
                     const qrt_tensor *input, const qrt_tensor *output,
                     qrt_dtype outputType, Geometry &geometry);

qrt_status checkInput(const Checker &check, const qrt_tensor *inputs,
                      int64_t index, const qrt_tensor *expected);
/// Points an output without data at `result`, and checks any other against it.
qrt_status bindOutput(const Checker &check, qrt_tensor *outputs, int64_t index,
                      const qrt_tensor *result);

} // namespace qrt

#endif // QRT_COMMON_CALLCHECKS_H
