//===- Cholesky.h - The one use of Eigen ------------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_CHOLESKY_H
#define QGRAPH_LIB_ALGORITHMS_CHOLESKY_H

#include <cstdint>

namespace mlir::qgraph {

/// Turns the upper triangle of the row-major H into the U of H = U^T U. Fails
/// unless H is positive definite.
bool factorInPlace(float *matrix, int64_t size);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_CHOLESKY_H
