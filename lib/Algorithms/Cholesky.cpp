//===- Cholesky.cpp - The one use of Eigen --------------------------------===//

#include "Algorithms/Cholesky.h"

#include <Eigen/Cholesky>

namespace mlir::qgraph {

bool factorInPlace(float *matrix, int64_t size) {
  // Eigen counts by columns, so this triangle is its lower one.
  Eigen::Map<Eigen::MatrixXf> map(matrix, size, size);
  Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> factor(map);
  return factor.info() == Eigen::Success && map.allFinite();
}

} // namespace mlir::qgraph
