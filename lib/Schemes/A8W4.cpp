//===- A8W4.cpp - A8W4: W8A8 with weights in [-7, 7] ----------------------===//
//
// The codes are stored one a byte, and run on the int8 kernels.
//
//===----------------------------------------------------------------------===//

#include "Schemes/Builtin.h"

namespace mlir::qgraph {

void addA8W4Scheme(SchemeRegistry &registry) {
  for (const std::string &kind : registry.getKinds("W8A8")) {
    Scheme scheme = *registry.lookup("W8A8", kind);
    if (kind == "linear" || kind == "conv2d")
      scheme.getConfig = [int8 =
                              scheme.getConfig](MLIRContext *context,
                                                const SchemeOptions &options) {
        LayerConfig config = int8(context, options);
        SpecAttr weight = config.weight;
        config.weight = SpecAttr::get(
            context, weight.getStorage(), -7, 7, /*symmetric=*/true,
            weight.getGranularity(), /*dynamic=*/false, weight.getObserver());
        return config;
      };
    cantFail(registry.add("A8W4", kind, std::move(scheme)));
  }
}

} // namespace mlir::qgraph
