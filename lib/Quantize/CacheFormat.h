//===- CacheFormat.h - The option kv-cache of --quantize --------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H
#define QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H

#include "Quantize/Pipeline.h"

namespace mlir::qgraph {

/// The bits that the recipe, or else the option, gives the caches of `module`.
/// Reports at once if they cannot have them.
FailureOr<unsigned> chooseCacheBits(ModuleOp module, const Pipeline &pipeline);

/// Encodes the caches of a quantized model. With samples for `entries`, it says
/// what that alone does to their results.
LogicalResult encodeAndCheckCaches(ModuleOp module, const Pipeline &pipeline,
                                   ArrayRef<std::string> entries,
                                   unsigned bits);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_CACHEFORMAT_H
