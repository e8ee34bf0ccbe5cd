//===- Builders.cpp - Building common linalg ops --------------------------===//

#include "Analysis/Builders.h"

namespace mlir::qgraph {

Value createGeneric(ImplicitLocOpBuilder &b, ValueRange inputs, Value init,
                    ArrayRef<AffineMap> maps,
                    ArrayRef<utils::IteratorType> iterators, ElementBody body) {
  auto buildBody = [&](OpBuilder &builder, Location loc, ValueRange x) {
    ImplicitLocOpBuilder nested(loc, builder);
    linalg::YieldOp::create(nested, body(nested, x));
  };
  return linalg::GenericOp::create(b, init.getType(), inputs, init, maps,
                                   iterators, buildBody)
      .getResult(0);
}

Value createMap(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                Type element, ValueRange inputs, SmallVector<AffineMap> maps,
                ElementBody body) {
  Value init = tensor::EmptyOp::create(b, sizes, element);
  maps.push_back(b.getMultiDimIdentityMap(sizes.size()));
  SmallVector iterators(sizes.size(), utils::IteratorType::parallel);
  return createGeneric(b, inputs, init, maps, iterators, body);
}

SmallVector<Value> createLoopIndices(ImplicitLocOpBuilder &b, size_t count) {
  return llvm::map_to_vector(llvm::seq(count), [&](size_t loop) -> Value {
    return linalg::IndexOp::create(b, loop);
  });
}

Value createFill(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                 TypedAttr value) {
  Value scalar = arith::ConstantOp::create(b, value);
  Value empty = tensor::EmptyOp::create(b, sizes, value.getType());
  return linalg::FillOp::create(b, scalar, empty).getResult(0);
}

Value createZeroFill(ImplicitLocOpBuilder &b, ArrayRef<OpFoldResult> sizes,
                     Type element) {
  return createFill(b, sizes, b.getZeroAttr(element));
}

} // namespace mlir::qgraph
