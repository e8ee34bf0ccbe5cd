//===- ElementMap.h - Builds an elementwise linalg.generic ------*- C++ -*-===//

#ifndef QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H
#define QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H

#include "Analysis/Builders.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

/// A generic with the shape of its first input.
class ElementMap {
public:
  ElementMap(ImplicitLocOpBuilder &b, Value first)
      : b(b), identity(b.getMultiDimIdentityMap(getShape(first).size())) {
    add(first);
  }

  /// These return the index of the element in the body. Null adds nothing.
  size_t add(Value input) { return add(input, identity); }
  size_t add(Value input, ArrayRef<int64_t> axes) {
    return add(input, identity.getSubMap(llvm::to_vector_of<unsigned>(axes)));
  }

  Value build(Type element, ElementBody body) {
    return createMap(b, tensor::getMixedSizes(b, b.getLoc(), inputs.front()),
                     element, inputs, maps, body);
  }

private:
  size_t add(Value input, AffineMap map) {
    if (input) {
      inputs.push_back(input);
      maps.push_back(map);
    }
    return inputs.size() - 1;
  }

  ImplicitLocOpBuilder &b;
  AffineMap identity;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_LOWERING_REFERENCE_ELEMENTMAP_H
