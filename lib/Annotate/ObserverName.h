//===- ObserverName.h - The names of observers ------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_OBSERVERNAME_H
#define QGRAPH_LIB_ANNOTATE_OBSERVERNAME_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::qgraph {

/// What a name such as `percentile:99.9` asks for.
struct ObserverName {
  enum class Kind { MinMax, MovingAverage, Percentile, Mse, Entropy };

  Kind kind = Kind::MinMax;
  /// The share of the values that a percentile holds.
  double percent = 99.99;

  /// `text` is in any letter case. The error suggests a known name.
  static llvm::Expected<ObserverName> parse(llvm::StringRef text);
  /// The same for every spelling.
  std::string str() const;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_OBSERVERNAME_H
