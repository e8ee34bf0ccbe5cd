//===- QuantizationConfig.h - How a checkpoint is packed --------*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_QUANTIZATIONCONFIG_H
#define QGRAPH_LIB_FORMATS_QUANTIZATIONCONFIG_H

#include "Formats/Json.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::qgraph {

struct QuantizationConfig {
  /// In config.json and in the metadata of a file.
  static constexpr llvm::StringLiteral kKey = "quantization_config";
  /// The method whose `values` give the quant type of each tensor, and their
  /// usual file.
  static constexpr llvm::StringLiteral kModelSlim = "ascend";
  static constexpr llvm::StringLiteral kDescription =
      "quant_model_description.json";

  /// Takes the first of: the metadata of `file`, and the description,
  /// config.json, quantize_config.json and quant_config.json in `folder`.
  static QuantizationConfig find(StringRef folder, StringRef file,
                                 const llvm::StringMap<std::string> &metadata);

  /// Where it is from; empty if there is none.
  std::string file;
  /// Why it could not be read; empty if it could.
  std::string problem;
  /// In lower case.
  std::string method;
  llvm::json::Object values;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_QUANTIZATIONCONFIG_H
