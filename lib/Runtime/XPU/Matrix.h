//===- Matrix.h - Steps in place on a matrix of f32 -------------*- C++ -*-===//

#ifndef QRT_XPU_MATRIX_H
#define QRT_XPU_MATRIX_H

#include "XPU/Context.h"

namespace qrt::xpu {

/// A matrix on the device, which is not empty. Each step queues operators.
struct Matrix {
  int64_t size() const { return rows * columns; }
  Extents shape() const { return {rows, columns}; }

  qrt_status fill(float value) const;
  /// Converts as many f32, f16, bf16, i8 or u8 elements.
  qrt_status load(const qrt_tensor &source) const;
  /// x * factor + term.
  qrt_status scale(float factor, float term) const;
  /// These take an array with a value for each column or row, or null.
  qrt_status addToColumns(const float *terms) const;
  qrt_status multiplyColumns(const float *factors) const;
  qrt_status multiplyRows(const float *factors) const;
  /// Infinite bounds cost nothing. `scratch` has room for one float.
  qrt_status clamp(float low, float high, float *scratch) const;
  /// Gives the largest magnitudes along `axis`, and at least 1e-30, in
  /// `largest`. `scratch` has room for the matrix.
  qrt_status findLargest(int64_t axis, float *largest, float *scratch) const;

  Context &context;
  float *data;
  int64_t rows, columns;
};

} // namespace qrt::xpu

#endif // QRT_XPU_MATRIX_H
