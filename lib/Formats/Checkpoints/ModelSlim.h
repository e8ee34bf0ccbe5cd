//===- ModelSlim.h - The checkpoints of Huawei's ModelSlim ------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELSLIM_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELSLIM_H

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

/// The quant types, beside FLOAT, whose tensors `readModelSlim` knows.
constexpr llvm::StringLiteral kModelSlimTypes[] = {
    "W8A8", "W8A8_DYNAMIC", "W8A16", "W4A16", "W4A8_DYNAMIC"};

/// What the description says of the tensor, in upper case.
llvm::Expected<std::string> getQuantType(const QuantizationConfig &description,
                                         StringRef tensor);

PackedMatrix readModelSlim(PackedLayer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_MODELSLIM_H
