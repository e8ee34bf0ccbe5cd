//===- ExpandKernels.h - qkernel ops in upstream dialects -------*- C++ -*-===//
//
// This is the reference that the runtimes are held to.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_LOWERING_REFERENCE_EXPANDKERNELS_H
#define QGRAPH_LIB_LOWERING_REFERENCE_EXPANDKERNELS_H

#include "qgraph/Dialect/QKernel.h"

namespace mlir::qgraph {

/// What a product or pool has summed, and what its epilogue does with that.
struct Sums {
  Value values;
  /// For integers, y = float(sum) * (factor * scales[n]). A single scale serves
  /// all channels, and `rowScales` replace `factor` if present.
  double factor = 1;
  std::vector<float> scales = {1};
  Value rowScales;
  /// For pools.
  float divisor = 1;
  /// An f32 bias.
  Value bias;
};

Value expandEpilogue(ImplicitLocOpBuilder &b, Operation *kernel,
                     const Sums &sums);

/// Those of the kernel's first result.
SmallVector<OpFoldResult> getResultSizes(OpBuilder &b, Operation *kernel);

/// `padding` is top, left, bottom, right.
Value padImage(ImplicitLocOpBuilder &b, Value image, ArrayRef<int64_t> padding,
               TypedAttr value);

// Each builds the results of one op, from linalg ops and perhaps conversions.
Value expand(ImplicitLocOpBuilder &b, qkernel::LinearOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::MoeOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::Conv2DOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::MatmulOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::RowsOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::MaxPool2DOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::AvgPool2DOp op);
Value expand(ImplicitLocOpBuilder &b, qkernel::LookupOp op);
SmallVector<Value> expand(ImplicitLocOpBuilder &b, qkernel::QuantizeRowsOp op);
Value expand(ImplicitLocOpBuilder &b, QuantizeOp op);
Value expand(ImplicitLocOpBuilder &b, DequantizeOp op);
Value expand(ImplicitLocOpBuilder &b, DynamicScaleOp op);
Value expand(ImplicitLocOpBuilder &b, ReconstructOp op);
/// Subtracts the center before `op`, since the runtime's call takes none.
void expandCenter(EncodeRowsOp op);
Value expand(ImplicitLocOpBuilder &b, EncodeRowsOp op);
Value expand(ImplicitLocOpBuilder &b, DecodeRowsOp op);
SmallVector<Value> expand(ImplicitLocOpBuilder &b, WeightQuantizeOp op);

/// Adds to `start` the product of i8 rows and a packed matrix, group by group.
Value sumByGroup(ImplicitLocOpBuilder &b, Value input, ReconstructOp weight,
                 Value start);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_REFERENCE_EXPANDKERNELS_H
