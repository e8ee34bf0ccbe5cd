//===- Formulas.h - Arithmetic that quantizes or dequantizes ----*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_QUANTIZED_FORMULAS_H
#define QGRAPH_LIB_IMPORT_QUANTIZED_FORMULAS_H

#include "Import/Quantized/Steps.h"

namespace mlir::qgraph {

/// What computes a scalar from `source`. A fake-quantize has both parts.
struct Formula {
  BodyValue source;
  std::optional<Conversion> quantize, dequantize;
};

/// The formula whose last step computes `end`.
std::optional<Formula> matchFormula(BodyValue end);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_QUANTIZED_FORMULAS_H
