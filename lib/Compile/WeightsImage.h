//===- WeightsImage.h - The contents of a weights file ----------*- C++ -*-===//

#ifndef QGRAPH_LIB_COMPILE_WEIGHTSIMAGE_H
#define QGRAPH_LIB_COMPILE_WEIGHTSIMAGE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace mlir::qgraph {

/// Refers to the constants instead of copying them.
class WeightsImage {
public:
  explicit WeightsImage(ArrayRef<ArrayRef<char>> constants);
  WeightsImage(const WeightsImage &) = delete;
  WeightsImage &operator=(const WeightsImage &) = delete;

  /// The file is these, one after another.
  const std::vector<StringRef> &getPieces() const { return pieces; }
  uint64_t getChecksum() const { return checksum; }

private:
  void appendPadded(StringRef bytes);

  std::vector<StringRef> pieces;
  /// The header and the table.
  std::string start;
  uint64_t checksum;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_COMPILE_WEIGHTSIMAGE_H
