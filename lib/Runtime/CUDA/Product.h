//===- Product.h - Dense products with an epilogue --------------*- C++ -*-===//

#ifndef QRT_CUDA_PRODUCT_H
#define QRT_CUDA_PRODUCT_H

#include "CUDA/Blas.h"
#include "CUDA/Kernels/Finish.h"
#include "CUDA/Kernels/Operands.h"
#include "Common/CallChecks.h"

namespace qrt::cuda {

/// Never 0, so that an empty sum is a product of zeros.
inline int64_t padForBlas(int64_t extent) {
  return roundUp(std::max<int64_t>(extent, 1), kBlasMultiple);
}

/// Refuses a depth at which a sum of byte products could overflow i32.
qrt_status checkIntegerDepth(Context &context, int64_t depth);

/// The right side of a product, which the caller stages.
struct RightSide {
  int64_t columns;
  int planes;
  /// This times each row's sum of the staged lhs is added to its sums.
  int64_t rowFactor;
  /// Whether every sum with its corrections fits i32.
  bool fitsInt32;
};

/// Stages an operand, multiplies it and finishes the sums, in blocks of rows
/// that bound the workspace. Warpgroups do the last two at once for i32 sums of
/// bytes, and cuBLASLt multiplies the rest.
class Product {
public:
  /// Adds the product's arrays to `plan`.
  Product(const Context &context, const Operand &lhs, const RightSide &rhs,
          WorkspacePlan &plan);

  /// `job` has the terms and the results of the whole product.
  qrt_status run(Context &context, char *workspace, const void *stagedRhs,
                 FinishJob job) const;

private:
  bool isAlreadyStaged() const;
  qrt_status runBlock(Context &context, char *workspace, int64_t row,
                      const void *stagedRhs, const FinishJob &block) const;

  Operand lhs;
  RightSide rhs;
  int64_t depth, blockRows;
  int leftPlanes;
  SumKind kind;
  bool isFused, gathers = false;
  // Offsets in the workspace.
  int64_t stagedAt, rowSumsAt, sumsAt, scratchAt;
};

/// The arguments are checked, and the output is not empty.
qrt_status runMatmul(Context &context, const Matmul &matmul);

} // namespace qrt::cuda

#endif // QRT_CUDA_PRODUCT_H
