//===- A8W4.cpp - Static int8 activations, 4-bit weights ------------------===//
//
// The codes are stored one a byte, and run on the int8 kernels.
//
//===----------------------------------------------------------------------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addA8W4Scheme(SchemeRegistry &registry) {
  addStaticScheme(registry, "A8W4",
                  {/*activationBits=*/8, /*maxWeight=*/7, /*deriveBias=*/true});
  SchemeTraits traits{/*time=*/0.9, /*weightBits=*/4};
  traits.wider = {"W8A8", "A16W8"};
  traits.forHead = "A16W8";
  cantFail(registry.setTraits("A8W4", traits));
}

} // namespace mlir::qgraph
