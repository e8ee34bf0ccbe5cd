//===- AlgorithmChoice.h - Which algorithms --quantize runs -----*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H
#define QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H

#include "Passes/Annotate.h"

namespace mlir::qgraph {

enum class Algorithm {
  Equalize,
  SmoothQuant,
  PerTokenSmoothQuant,
  Awq,
  Clip,
  Gptq,
  PermutedGptq,
  BiasCorrection
};

StringRef getAlgorithmName(Algorithm algorithm);
FailureOr<SmallVector<Algorithm>> parseAlgorithms(ArrayRef<StringRef> names,
                                                  Location loc);

/// The defaults for `module`, which is after stage 0.
FailureOr<SmallVector<Algorithm>>
chooseAlgorithms(ModuleOp module, const QuantizeOptions &options,
                 const Quantizer &quantizer);

/// Whether `module` has annotations, Q/DQ ops or packed weights.
bool holdsQuantization(ModuleOp module);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_ALGORITHMCHOICE_H
