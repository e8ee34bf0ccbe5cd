//===- Feedback.cpp - Rounding columns so that errors cancel --------------===//

#include "Algorithms/Feedback.h"

#include <Eigen/Cholesky>
#include <numeric>

namespace mlir::qgraph {

/// Turns the upper triangle of the row-major H into the U of H = U^T U. Fails
/// unless H is positive definite.
static bool factorInPlace(std::vector<float> &matrix, int64_t size) {
  // Eigen counts by columns, so this triangle is its lower one.
  Eigen::Map<Eigen::MatrixXf> map(matrix.data(), size, size);
  Eigen::LLT<Eigen::Ref<Eigen::MatrixXf>> factor(map);
  return factor.info() == Eigen::Success && map.allFinite();
}

Feedback::Feedback(const BlockMatrix &hessian, int64_t patches)
    : order(hessian.size),
      blocks(llvm::divideCeil(hessian.size, hessian.blockSize)),
      importance(hessian.size, 1) {
  std::iota(order.begin(), order.end(), 0);
  double mean = 0;
  for (int64_t k = 0; k < hessian.size; ++k) {
    mean += hessian.at(k, k) / double(hessian.size);
    deadColumns |= hessian.at(k, k) == 0;
  }
  if (std::isnormal(mean))
    llvm::sort(order, [&](int32_t a, int32_t b) {
      return std::pair(hessian.at(b, b), a) < std::pair(hessian.at(a, a), b);
    });
  for (int32_t column : llvm::reverse(order))
    blocks[column / hessian.blockSize].columns.push_back(column);
  for (Block &block : blocks) {
    block.factor.resize(block.columns.size() * block.columns.size());
    if (std::isnormal(mean) && factorize(block, hessian, mean, patches))
      singular = false;
    else
      llvm::fill(block.factor, 0);
  }
}

bool Feedback::factorize(Block &block, const BlockMatrix &hessian, double mean,
                         int64_t patches) {
  auto &[columns, factor] = block;
  auto size = int64_t(columns.size());
  // With few patches for its size, H shows correlations by chance, so its
  // diagonal is raised in proportion. With very few, the diagonal itself is
  // unreliable, so a constant is added too.
  double shrinkage = 0.25 * double(hessian.blockSize) / double(patches);
  for (double damping : {0.01, 0.1, 1.0}) {
    for (int64_t k = 0; k < size; ++k) {
      float *row = &factor[k * size];
      for (int64_t j = k; j < size; ++j)
        row[j] = float(hessian.at(columns[k], columns[j]) / mean);
      row[k] = float(row[k] * (1 + shrinkage) + damping +
                     8 * shrinkage / double(patches));
    }
    if (!factorInPlace(factor, size))
      continue;
    for (int64_t k = 0; k < size; ++k) {
      float pivot = factor[k * size + k];
      importance[columns[k]] = pivot * pivot;
      for (int64_t j = k; j < size; ++j)
        factor[k * size + j] /= pivot;
    }
    return true;
  }
  return false;
}

void Feedback::run(ArrayRef<float> weights, Multiplier &multiplier,
                   Rounder round) const {
  for (const Block &block : blocks)
    runBlock(block, weights, multiplier, round);
}

void Feedback::runBlock(const Block &block, ArrayRef<float> weights,
                        Multiplier &multiplier, Rounder round) const {
  constexpr int64_t kStrip = 48;
  const auto &[columns, factor] = block;
  auto size = int64_t(columns.size()), width = int64_t(order.size());
  int64_t rows = int64_t(weights.size()) / width;
  // A column of weights becomes its errors once it is rounded.
  std::vector<float> errors(size * rows), targets(kStrip * rows), coupling;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t k = 0; k < size; ++k)
      errors[k * rows + row] = weights[row * width + columns[k]];
  for (int64_t end = size; end > 0; end -= kStrip) {
    int64_t begin = std::max<int64_t>(end - kStrip, 0);
    // The errors of all finished columns reach this strip in one product.
    coupling.clear();
    for (int64_t k = begin; k < end; ++k)
      llvm::append_range(coupling,
                         ArrayRef(factor).slice(k * size + end, size - end));
    if (end < size)
      multiplier.multiply(coupling.data(), &errors[end * rows], targets.data(),
                          end - begin, size - end, rows, /*transposed=*/false);
    for (int64_t k = end - 1; k >= begin; --k) {
      float *target = &targets[(k - begin) * rows], *own = &errors[k * rows];
      for (int64_t row = 0; row < rows; ++row)
        target[row] += own[row];
      for (int64_t j = k + 1; j < end; ++j) {
        const float *earlier = &errors[j * rows];
        float share = factor[k * size + j];
        for (int64_t row = 0; row < rows; ++row)
          target[row] += share * earlier[row];
      }
      round(columns[k], {target, size_t(rows)});
      for (int64_t row = 0; row < rows; ++row)
        own[row] -= target[row];
    }
  }
}

} // namespace mlir::qgraph
