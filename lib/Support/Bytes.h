//===- Bytes.h - Sizes as people read them ----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_BYTES_H
#define QGRAPH_LIB_SUPPORT_BYTES_H

#include "llvm/Support/FormatVariadic.h"

namespace mlir::qgraph {

/// Such as `11.7 MB`.
inline std::string formatBytes(int64_t bytes) {
  if (bytes < 1000)
    return std::to_string(bytes) + " bytes";
  return bytes < 1'000'000 ? llvm::formatv("{0:f1} kB", double(bytes) / 1e3)
                           : llvm::formatv("{0:f1} MB", double(bytes) / 1e6);
}

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_BYTES_H
