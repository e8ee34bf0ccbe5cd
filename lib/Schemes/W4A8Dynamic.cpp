//===- W4A8Dynamic.cpp - Packed 4-bit weights, a scale for each token -----===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addW4A8DynamicScheme(SchemeRegistry &registry) {
  addPackedScheme(registry, "W4A8_DYNAMIC", /*bits=*/4, /*roundsTokens=*/true);
  SchemeTraits traits{/*time=*/1.15, /*weightBits=*/4};
  traits.wider = {"W8A8_DYNAMIC", "W8A16"};
  traits.forHead = "W8A16";
  cantFail(registry.setTraits("W4A8_DYNAMIC", traits));
}

} // namespace mlir::qgraph
