//===- Feedback.cpp - Rounding columns so that errors cancel --------------===//

#include "Algorithms/Feedback.h"
#include "Algorithms/Cholesky.h"

#include <numeric>

namespace mlir::qgraph {

Feedback::Feedback(const std::vector<float> &hessian, int64_t size,
                   int64_t patches)
    : size(size), columns(size), factor(size * size), importance(size, 1) {
  auto at = [&](int64_t a, int64_t b) {
    return hessian[std::max(a, b) * size + std::min(a, b)];
  };
  std::iota(columns.rbegin(), columns.rend(), 0);
  double mean = 0;
  for (int64_t k = 0; k < size; ++k) {
    mean += at(k, k) / double(size);
    deadColumns |= at(k, k) == 0;
  }
  singular = !std::isnormal(mean);
  if (singular)
    return;
  llvm::sort(columns, [&](int32_t a, int32_t b) {
    return std::pair(at(a, a), b) < std::pair(at(b, b), a);
  });

  // Few patches show correlations by chance, so those count for less.
  double doubt = (getenv("XD") ? atof(getenv("XD")) : 0.25) * double(size) /
                 double(patches);
  for (double damping : {getenv("XP") ? atof(getenv("XP")) : 0.01, 0.1, 1.0}) {
    for (int64_t k = 0; k < size; ++k) {
      float *row = &factor[k * size];
      for (int64_t j = k; j < size; ++j)
        row[j] = float(at(columns[k], columns[j]) / mean);
      row[k] = float(row[k] * (1 + doubt) + damping);
    }
    singular = !factorInPlace(factor.data(), size);
    if (!singular)
      break;
  }
  if (singular) {
    llvm::fill(factor, 0);
    return;
  }
  for (int64_t k = 0; k < size; ++k) {
    float pivot = factor[k * size + k];
    importance[columns[k]] = pivot * pivot;
    for (int64_t j = k; j < size; ++j)
      factor[k * size + j] /= pivot;
  }
}

void Feedback::run(
    ArrayRef<float> weights, Multiplier &multiplier,
    function_ref<void(int64_t, MutableArrayRef<float>)> round) const {
  constexpr int64_t kBlock = 48;
  int64_t rows = int64_t(weights.size()) / size;
  // A column of weights becomes its errors once it is rounded.
  std::vector<float> errors(weights.size()), targets(kBlock * rows), coupling;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t k = 0; k < size; ++k)
      errors[k * rows + row] = weights[row * size + columns[k]];
  for (int64_t end = size; end > 0; end -= kBlock) {
    int64_t begin = std::max<int64_t>(end - kBlock, 0);
    // What the finished blocks add is one product.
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
