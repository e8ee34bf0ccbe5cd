//===- ElementMap.h - Builds an elementwise linalg.generic ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H
#define QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H

#include "Analysis/Layout.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

/// A generic with the shape of its first input.
class ElementMap {
public:
  ElementMap(OpBuilder &builder, Location loc, Value first)
      : b(loc, builder), identity(builder.getMultiDimIdentityMap(
                             cast<ShapedType>(first.getType()).getRank())) {
    add(first);
  }

  /// These return the index of the element in the body. Null adds nothing.
  size_t add(Value input) { return add(input, identity); }
  size_t add(Value input, ArrayRef<int64_t> axes) {
    return add(input, identity.getSubMap(llvm::to_vector_of<unsigned>(axes)));
  }

  Value build(Type elementType,
              function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body) {
    Value init = createEmptyLike(b, inputs.front(), elementType);
    maps.push_back(identity);
    return linalg::GenericOp::create(
               b, init.getType(), inputs, init, maps,
               SmallVector(identity.getNumDims(),
                           utils::IteratorType::parallel),
               [&](OpBuilder &builder, Location loc, ValueRange x) {
                 ImplicitLocOpBuilder nested(loc, builder);
                 linalg::YieldOp::create(nested, body(nested, x));
               })
        .getResult(0);
  }

private:
  size_t add(Value input, AffineMap map) {
    if (input) {
      inputs.push_back(input);
      maps.push_back(map);
    }
    return inputs.size() - 1;
  }

  ImplicitLocOpBuilder b;
  AffineMap identity;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H
