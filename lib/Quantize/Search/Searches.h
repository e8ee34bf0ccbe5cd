//===- Searches.h - Choosing a scheme for each layer ------------*- C++ -*-===//
//
// Each of these takes a module after stage 0, leaves it quantized, and leaves
// in `pipeline` what gives that result again. Layers that a rule of the recipe
// matches keep that rule.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_SEARCHES_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_SEARCHES_H

#include "Quantize/Pipeline.h"

namespace mlir::qgraph {

/// Runs the result beside float, and widens the layers that ruin it.
LogicalResult checkAndRepair(ModuleOp module, Pipeline &pipeline);

/// Widens the cheapest layers until the outputs reach `decibels`.
LogicalResult meetErrorBound(ModuleOp module, Pipeline &pipeline,
                             double decibels);

/// Gives each group of the packed weights a width.
LogicalResult spendBits(ModuleOp module, Pipeline &pipeline,
                        double bitsPerWeight);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_SEARCHES_H
