//===- Builtin.h - The built-in algorithms ----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ALGORITHMS_BUILTIN_H
#define QGRAPH_LIB_ALGORITHMS_BUILTIN_H

#include "qgraph/Algorithm.h"

namespace mlir::qgraph {

Algorithm createEqualization();
Algorithm createSmoothQuant(bool perToken);
Algorithm createAwq();
Algorithm createClipping();
Algorithm createGptq(bool permute);
Algorithm createBiasCorrection();

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ALGORITHMS_BUILTIN_H
