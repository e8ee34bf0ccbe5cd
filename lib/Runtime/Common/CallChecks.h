//===- CallChecks.h - Arguments of calls without weights --------*- C++ -*-===//

#ifndef QRT_COMMON_CALLCHECKS_H
#define QRT_COMMON_CALLCHECKS_H

#include "Common/Window.h"

namespace qrt {

qrt_status checkNotNegative(const Checker &check, const char *name,
                            int64_t value);

/// The arguments of a matmul. Only the residual is optional.
struct Matmul {
  bool isTransposed() const { return desc.rhs_layout & QRT_RHS_TRANSPOSED; }
  int64_t batch() const { return lhs->shape[0]; }
  int64_t rows() const { return lhs->shape[1]; }
  int64_t depth() const { return lhs->shape[2]; }
  int64_t columns() const { return output->shape[2]; }

  const qrt_tensor *lhs, *rhs, *residual, *output;
  qrt_matmul_desc desc = {};
};
/// Copies `given` into `matmul`, and checks the tensors against it.
qrt_status checkMatmul(const Checker &check, const qrt_matmul_desc *given,
                       Matmul &matmul);

/// The arguments of max_pool2d or avg_pool2d.
struct Pooling {
  bool isAverage;
  const qrt_tensor *input, *output;
  /// Its output encoding is the input's, unless this is an average.
  qrt_pool2d_desc desc = {};
  Geometry geometry = {};
};
/// Copies `given` into `pooling`, checks the tensors, and finds the geometry.
qrt_status checkPooling(const Checker &check, const qrt_pool2d_desc *given,
                        Pooling &pooling);

/// The scale of a column of zeros in weight_quantize.
constexpr float kSmallestWeightScale = 1e-30f;
qrt_status checkWeightQuantize(const Checker &check,
                               const qrt_weight_quantize_desc *desc,
                               const qrt_tensor *weight,
                               const qrt_tensor *codes,
                               const qrt_tensor *scales);

/// Points an output without data at `result`, and checks any other against it.
qrt_status bindOutput(const Checker &check, qrt_tensor *outputs, int64_t index,
                      const qrt_tensor *result);

} // namespace qrt

#endif // QRT_COMMON_CALLCHECKS_H
