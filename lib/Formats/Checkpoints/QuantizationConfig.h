//===- QuantizationConfig.h - How a checkpoint is packed --------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_QUANTIZATIONCONFIG_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_QUANTIZATIONCONFIG_H

#include "Formats/Checkpoints/CompressedTargets.h"
#include "Formats/Tensors/Json.h"

namespace mlir::qgraph {

struct QuantizationConfig {
  /// In config.json and in the metadata of a file.
  static constexpr llvm::StringLiteral kKey = "quantization_config";
  /// The method whose `values` give the quant type of each tensor, and their
  /// usual file.
  static constexpr llvm::StringLiteral kModelSlim = "ascend";
  static constexpr llvm::StringLiteral kDescription =
      "quant_model_description.json";
  static constexpr llvm::StringLiteral kAutoRound = "auto-round";
  /// The files that may hold one. The first that does decides the layout.
  static constexpr llvm::StringLiteral kFileNames[] = {
      kDescription, "config.json", "quantize_config.json", "quant_config.json",
      "quantization_config.json"};

  /// From the metadata of `file`. Both drop `ignoredKeys`, at any depth.
  static QuantizationConfig parse(StringRef file, StringRef text,
                                  ArrayRef<std::string> ignoredKeys);
  static std::vector<QuantizationConfig>
  findAll(StringRef folder, ArrayRef<std::string> ignoredKeys);

  /// Where it is from; empty if there is none.
  std::string file;
  /// Why it could not be read; empty if it could.
  std::string problem;
  /// In lower case.
  std::string method;
  llvm::json::Object values;
  /// Keeps its expressions from one layer to the next.
  mutable TargetMatcher targets;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_QUANTIZATIONCONFIG_H
