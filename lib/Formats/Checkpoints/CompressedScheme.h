//===- CompressedScheme.h - The config of compressed-tensors ----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDSCHEME_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDSCHEME_H

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

/// What one of the `config_groups` says about its layers.
struct CompressedScheme {
  int bits = 8;
  /// 0 for one group in each row.
  int64_t groupSize = 0;
  bool isPerTensor = false;
  bool isSymmetric = true;
  bool hasGroupIndices = false;
  /// The config has no scale or zero point for it; each layer has its own.
  InputQuantization input;

  /// Whether we write its codes as words of bits rather than as plain int8.
  bool isPacked() const {
    return bits != 8 || input.rounding == InputRounding::None;
  }
  StringRef getFormat() const {
    return isPacked() ? "pack-quantized" : "int-quantized";
  }
  /// One of the `config_groups`, without its targets.
  llvm::json::Object toJson() const;

  /// The words for `count` values if none straddles two, as in old files.
  int64_t getNumLooseWords(int64_t count) const {
    return llvm::divideCeil(count, 32 / bits);
  }
};

/// From the `input_activations` of a group. Nothing if they are not supported.
std::optional<InputRounding>
parseInputRounding(const llvm::json::Object &group);

/// The scheme of a layer whose shape is complete. A target that is its very
/// name wins. Else the shapes of its tensors choose, since a checkpoint does
/// not tell the classes of modules, and then the other targets.
llvm::Expected<CompressedScheme> findCompressedScheme(const PackedLayer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_COMPRESSEDSCHEME_H
