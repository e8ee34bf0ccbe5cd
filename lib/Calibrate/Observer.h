//===- Observer.h - Streaming statistics of one site ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_CALIBRATE_OBSERVER_H
#define QGRAPH_LIB_CALIBRATE_OBSERVER_H

#include "llvm/ADT/ArrayRef.h"

#include <memory>
#include <utility>

namespace mlir::qgraph {

/// Sees the values at a site, sample by sample, in constant memory.
class Observer {
public:
  virtual ~Observer();

  /// Null if `name` is not one of getNames().
  static std::unique_ptr<Observer> create(llvm::StringRef name);
  static llvm::StringRef getNames() { return "minmax"; }

  /// Infinities do not count. Returns false if a value is NaN.
  virtual bool observe(llvm::ArrayRef<float> values) = 0;
  /// The range to quantize; [0, 0] if no finite value was seen.
  virtual std::pair<float, float> getRange() const = 0;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_CALIBRATE_OBSERVER_H
