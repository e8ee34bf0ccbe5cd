//===- Paging.h - A hook for tools that map their model ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_PAGING_H
#define QGRAPH_LIB_SUPPORT_PAGING_H

#include <functional>

namespace mlir::qgraph {

/// Kept with the context's registries.
struct Paging {
  /// Called after a layer's weights were read, so that their pages may go.
  std::function<void()> afterLayer = [] {};
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_PAGING_H
