//===- SourceDialects.h - Dialects that must be lowered first ---*- C++ -*-===//

#ifndef QGRAPH_LIB_DIALECT_SOURCEDIALECTS_H
#define QGRAPH_LIB_DIALECT_SOURCEDIALECTS_H

#include "llvm/ADT/StringRef.h"

#include <utility>

namespace mlir::qgraph {

constexpr llvm::StringLiteral kTorchAdvice =
    "the model is in torch-mlir's dialect; lower it to linalg with "
    "`quant-export FILE.mlir -o model.mlir`";
constexpr llvm::StringLiteral kStableHloAdvice =
    "the model is in StableHLO; lower it to linalg with "
    "`quant-export FILE.mlir -o model.mlir`, or with "
    "`stablehlo-opt --stablehlo-legalize-to-linalg`";

/// The dialects of front ends, each with what a user should do about it.
constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral>
    kSourceDialects[] = {
        {"torch", kTorchAdvice},
        {"torch_c", kTorchAdvice},
        {"stablehlo", kStableHloAdvice},
        {"chlo",
         "the model is in CHLO; lower it to linalg with `stablehlo-opt "
         "--chlo-legalize-to-stablehlo --stablehlo-legalize-to-linalg`"},
        {"vhlo",
         "the model is serialized StableHLO; read it with `stablehlo-translate "
         "--deserialize`, and lower that to linalg with `stablehlo-opt "
         "--stablehlo-legalize-to-linalg`"}};

/// Empty for any other dialect.
inline llvm::StringRef getLoweringAdvice(llvm::StringRef dialect) {
  for (auto [name, advice] : kSourceDialects)
    if (name == dialect)
      return advice;
  return {};
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DIALECT_SOURCEDIALECTS_H
