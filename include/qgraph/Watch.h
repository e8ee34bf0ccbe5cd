//===- Watch.h - Seeing a model's tensors while it runs ---------*- C++ -*-===//

#ifndef QGRAPH_WATCH_H
#define QGRAPH_WATCH_H

#include "qgraph/Layer.h"

namespace mlir::qgraph {

/// An f32 tensor of a running model. It is valid until the watcher returns.
struct WatchedTensor {
  ArrayRef<int64_t> shape;
  ArrayRef<float> values;
  /// A watcher sets this to fail the run.
  mutable std::string problem = {};
};

using Watcher = std::function<void(const WatchedTensor &)>;

/// Asks for the tensor on `edge` each time that it is computed: in the
/// canonical form of `layout`, or without one in whatever order is cheapest.
struct Watch {
  OpOperand *edge;
  Layout layout;
  Watcher watcher;
};

} // namespace mlir::qgraph

#endif // QGRAPH_WATCH_H
