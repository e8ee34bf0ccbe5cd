//===- A16W8.cpp - Static int16 activations, int8 weights -----------------===//
//
// The bias stays f32: at so fine a scale, int32 would often be too narrow.
//
//===----------------------------------------------------------------------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addA16W8Scheme(SchemeRegistry &registry) {
  addStaticScheme(
      registry, "A16W8",
      {/*activationBits=*/16, /*maxWeight=*/127, /*deriveBias=*/false});
  SchemeTraits traits{/*time=*/2, /*weightBits=*/8};
  traits.forHead = "A16W8";
  cantFail(registry.setTraits("A16W8", traits));
}

} // namespace mlir::qgraph
