//===- CompressedScheme.h - The config of compressed-tensors ----*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_COMPRESSEDSCHEME_H
#define QGRAPH_LIB_FORMATS_COMPRESSEDSCHEME_H

#include "Formats/PackedLayer.h"

namespace mlir::qgraph {

/// What one of the `config_groups` says about its weights.
struct CompressedScheme {
  int bits = 8;
  /// 0 for one group in each row.
  int64_t groupSize = 0;
  bool isPerTensor = false;
  bool isSymmetric = true;
  bool hasGroupIndices = false;
  bool quantizesActivations = false;

  /// The words for `count` values if none straddles two, as in old files.
  int64_t getNumLooseWords(int64_t count) const {
    return llvm::divideCeil(count, 32 / bits);
  }
};

/// The scheme of a layer whose shape is complete. Targets are module classes
/// and Python's regular expressions, so the shapes of its tensors choose among
/// several, unless a target is the layer's very name.
llvm::Expected<CompressedScheme> findCompressedScheme(const PackedLayer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_COMPRESSEDSCHEME_H
