//===- Matrix.cpp - Steps in place on a matrix of f32 ---------------------===//

#include "XPU/Matrix.h"
#include "Common/CallChecks.h"

#include <cmath>

using namespace qrt;
using namespace qrt::xpu;

qrt_status Matrix::fill(float value) const {
  QRT_XDNN(context, constant, data, size(), value);
  return QRT_OK;
}

qrt_status Matrix::load(const qrt_tensor &source) const {
  if (source.dtype == QRT_F32)
    QRT_XDNN(context, copy, dataOf<const float>(&source), data, size());
  else if (source.dtype == QRT_F16)
    QRT_XDNN(context, cast, dataOf<const float16>(&source), data, size());
  else if (source.dtype == QRT_BF16)
    QRT_XDNN(context, cast, dataOf<const bfloat16>(&source), data, size());
  else if (source.dtype == QRT_I8)
    QRT_XDNN(context, cast, dataOf<const int8_t>(&source), data, size());
  else
    QRT_XDNN(context, cast, dataOf<const uint8_t>(&source), data, size());
  return QRT_OK;
}

qrt_status Matrix::scale(float factor, float term) const {
  QRT_XDNN(context, scale, data, data, size(), /*bias_after_scale=*/true,
           factor, term);
  return QRT_OK;
}

qrt_status Matrix::addToColumns(const float *terms) const {
  if (terms)
    QRT_XDNN(context, broadcast_add, data, terms, data, shape(),
             Extents{1, columns});
  return QRT_OK;
}

qrt_status Matrix::multiplyColumns(const float *factors) const {
  if (factors)
    QRT_XDNN(context, broadcast_mul, data, factors, data, shape(),
             Extents{1, columns});
  return QRT_OK;
}

qrt_status Matrix::multiplyRows(const float *factors) const {
  if (factors)
    QRT_XDNN(context, broadcast_mul, data, factors, data, shape(),
             Extents{rows, 1});
  return QRT_OK;
}

// XDNN's own operator is clip, clip_v2 or clamp, depending on the release.
qrt_status Matrix::clamp(float low, float high, float *scratch) const {
  Matrix bound = {context, scratch, 1, 1};
  if (low != -INFINITY) {
    QRT_TRY(bound.fill(low));
    QRT_XDNN(context, broadcast_max, data, scratch, data, shape(),
             bound.shape());
  }
  if (high != INFINITY) {
    QRT_TRY(bound.fill(high));
    QRT_XDNN(context, broadcast_min, data, scratch, data, shape(),
             bound.shape());
  }
  return QRT_OK;
}

qrt_status Matrix::findLargest(int64_t axis, float *largest,
                               float *scratch) const {
  QRT_XDNN(context, abs, data, scratch, size());
  QRT_XDNN(context, reduce_max, scratch, largest, shape(), Extents{axis});
  Matrix found = {context, largest, 1, axis == 0 ? columns : rows};
  return found.clamp(kSmallestWeightScale, INFINITY, scratch);
}
