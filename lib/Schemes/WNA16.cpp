//===- WNA16.cpp - Packed weights of 2 to 8 bits, float activations -------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addWNA16Schemes(SchemeRegistry &registry) {
  auto add = [&](StringRef name, int bits, std::vector<std::string> wider) {
    addPackedScheme(registry, name, bits, /*roundsTokens=*/false);
    SchemeTraits traits{/*time=*/3.5, double(bits), std::move(wider)};
    traits.forHead = "W8A16";
    cantFail(registry.setTraits(name, traits));
  };
  // Each wider form costs a probe, so only the next two and the widest count.
  add("W8A16", 8, {});
  add("W6A16", 6, {"W8A16"});
  add("W5A16", 5, {"W6A16", "W8A16"});
  add("W4A16", 4, {"W5A16", "W6A16", "W8A16"});
  add("W3A16", 3, {"W4A16", "W5A16", "W8A16"});
  add("W2A16", 2, {"W3A16", "W4A16", "W8A16"});
}

} // namespace mlir::qgraph
