//===- Progress.h - Progress of long work -----------------------*- C++ -*-===//

#ifndef QGRAPH_LIB_SUPPORT_PROGRESS_H
#define QGRAPH_LIB_SUPPORT_PROGRESS_H

#include "llvm/ADT/StringRef.h"

#include <chrono>
#include <string>

namespace mlir::qgraph {

/// Shows a line of progress on stderr, if that is a terminal and the work takes
/// long enough to notice. The destructor erases it.
class Progress {
public:
  Progress(llvm::StringRef label, size_t total);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress();

  /// Counts one finished item.
  void advance();

private:
  using Clock = std::chrono::steady_clock;

  std::string label;
  size_t total;
  size_t done = 0;
  bool isEnabled;
  Clock::time_point start = Clock::now();
  Clock::time_point lastDrawn = start;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_SUPPORT_PROGRESS_H
