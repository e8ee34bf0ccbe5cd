//===- CacheFormat.h - The option kv-cache of --quantize --------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H
#define QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H

#include "Quantize/Pipeline.h"

namespace mlir::qgraph {

/// Sets `cacheBits` by the recipe, or else by the option. Reports at once if
/// the caches of `module` cannot have them.
LogicalResult chooseCacheBits(ModuleOp module, Pipeline &pipeline);

/// Encodes the caches of a quantized model. With samples for `entries`, it says
/// what that alone does to their results.
LogicalResult encodeAndCheckCaches(ModuleOp module, const Pipeline &pipeline,
                                   ArrayRef<std::string> entries);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H
