//===- W8A8.cpp - Static int8 activations and weights ---------------------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addW8A8Scheme(SchemeRegistry &registry) {
  addStaticScheme(
      registry, "W8A8",
      {/*activationBits=*/8, /*maxWeight=*/127, /*deriveBias=*/true});
}

} // namespace mlir::qgraph
