//===- AutoRound.cpp - The packed weights of auto-round -------------------===//

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

/// It packs as GPTQ or AWQ does, and names the layout after its kernels.
PackedMatrix readAutoRound(PackedLayer &layer) {
  StringRef format = layer.config.values.getString("packing_format")
                         .value_or("auto_round:auto_gptq");
  if (format == "auto_round:auto_gptq" || format == "auto_round:gptq")
    return readGptqVersion(layer, /*isOffByOne=*/true);
  if (format == "auto_round" || format == "auto_round:gptqmodel")
    return readGptqVersion(layer, /*isOffByOne=*/false);
  if (format == "auto_round:auto_awq")
    return readAwq(layer);
  layer.failConfig("unknown packing_format " + quote(format) +
                   "; expected auto_round, or that with :auto_gptq, "
                   ":gptqmodel or :auto_awq");
  return {};
}

} // namespace mlir::qgraph
