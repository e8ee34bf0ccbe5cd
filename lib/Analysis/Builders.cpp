//===- Builders.cpp - Building common linalg ops --------------------------===//

#include "Analysis/Builders.h"

namespace mlir::qgraph {

Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                Type element, ValueRange inputs, SmallVector<AffineMap> maps,
                ElementBody body) {
  Value init = tensor::EmptyOp::create(b, sizes, element);
  maps.push_back(b.getMultiDimIdentityMap(sizes.size()));
  return linalg::GenericOp::create(
             b, init.getType(), inputs, init, maps,
             SmallVector(sizes.size(), utils::IteratorType::parallel),
             [&](OpBuilder &builder, Location loc, ValueRange x) {
               ImplicitLocOpBuilder nested(loc, builder);
               linalg::YieldOp::create(nested, body(nested, x));
             })
      .getResult(0);
}

SmallVector<Value> createLoopIndices(ImplicitLocOpBuilder &b, size_t count) {
  return llvm::map_to_vector(llvm::seq(count), [&](size_t loop) -> Value {
    return linalg::IndexOp::create(b, loop);
  });
}

Value createZeroFill(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                     Type element) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  Value empty = tensor::EmptyOp::create(b, sizes, element);
  return linalg::FillOp::create(b, zero, empty).getResult(0);
}

} // namespace mlir::qgraph
