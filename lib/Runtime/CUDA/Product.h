//===- Product.h - Dense products with an epilogue --------------*- C++ -*-===//

#ifndef QRT_CUDA_PRODUCT_H
#define QRT_CUDA_PRODUCT_H

#include "CUDA/Blas.h"
#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Operands.h"

namespace qrt::cuda {

/// Never 0, so that an empty sum is a product of zeros.
inline int64_t padForBlas(int64_t extent) {
  return roundUp(std::max<int64_t>(extent, 1), kBlasMultiple);
}

/// Refuses a depth at which a sum of byte products could overflow i32.
qrt_status checkIntegerDepth(Context &context, int64_t depth);

/// Stages an operand, multiplies it through cuBLASLt and finishes the sums, in
/// blocks of rows that bound the workspace.
class Product {
public:
  /// Adds the product's arrays to `plan`.
  Product(const Operand &lhs, int64_t columns, int rightPlanes,
          WorkspacePlan &plan);

  /// `rhs` is staged. `job` has the terms and the results of the whole product.
  /// `rowFactor` times each row's sum of the staged lhs is added to its sums.
  qrt_status run(Context &context, char *workspace, const void *rhs,
                 int64_t rowFactor, bool fitsInt32, FinishJob job) const;

private:
  bool isAlreadyStaged() const;

  Operand lhs;
  int64_t columns, depth, blockRows;
  int leftPlanes, rightPlanes;
  // Offsets in the workspace.
  int64_t stagedAt, rowSumsAt, sumsAt, scratchAt;
};

} // namespace qrt::cuda

#endif // QRT_CUDA_PRODUCT_H
