//===- Progress.cpp - Progress of long work -------------------------------===//

#include "Support/Progress.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qgraph {

static constexpr std::chrono::milliseconds kRedrawInterval(100);
static constexpr llvm::StringLiteral kEraseLine = "\x1b[K";

Progress::Progress(llvm::StringRef label, size_t total)
    : label(label), total(total),
      isEnabled(llvm::sys::Process::StandardErrIsDisplayed()) {}

Progress::~Progress() {
  if (lastDrawn != start)
    llvm::errs() << kEraseLine;
}

void Progress::advance() {
  ++done;
  if (!isEnabled || done >= total)
    return;
  Clock::time_point now = Clock::now();
  if (now - lastDrawn < kRedrawInterval)
    return;
  lastDrawn = now;
  double secondsLeft = std::chrono::duration<double>(now - start).count() *
                       (total - done) / done;
  // The cursor returns to the margin, so that a diagnostic overwrites the line.
  llvm::errs() << llvm::formatv("{0}: {1}/{2} ({3}%), {4:F0} s left{5}\r",
                                label, done, total, 100 * done / total,
                                secondsLeft, kEraseLine)
                      .str();
}

} // namespace mlir::qgraph
