//===- W8A8.cpp - Static int8 activations and weights ---------------------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addW8A8Scheme(SchemeRegistry &registry) {
  addStaticScheme(
      registry, "W8A8",
      {/*activationBits=*/8, /*maxWeight=*/127, /*deriveBias=*/true});
  SchemeTraits traits{/*time=*/1, /*weightBits=*/8};
  traits.wider = {"W8A8_DYNAMIC", "A16W8"};
  traits.perToken = "W8A8_DYNAMIC";
  traits.forHead = "A16W8";
  traits.aliases = {"A8W8"};
  cantFail(registry.setTraits("W8A8", traits));
}

} // namespace mlir::qgraph
