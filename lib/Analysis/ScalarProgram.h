//===- ScalarProgram.h - Runs the body of a linalg op -----------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANALYSIS_SCALARPROGRAM_H
#define QGRAPH_LIB_ANALYSIS_SCALARPROGRAM_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Operation.h"

#include <functional>

namespace mlir::qgraph {

// Every number is a double. An integer is held as its signed value, except that
// an i1 is 0 or 1.

/// Fails where the op's result is undefined, or no double holds it.
using ScalarFunction = std::function<std::optional<double>(ArrayRef<double>)>;

/// What an arith or math op computes, rounded to its result type. Empty for an
/// op that is not known.
ScalarFunction getScalarFunction(Operation *op);

/// The steps of a body that one of its values depends on.
class ScalarProgram {
public:
  /// Fails on an unknown op, and on a captured value that is not constant. A
  /// program for a yielded value also checks the body's assertions.
  static std::optional<ScalarProgram> compile(linalg::LinalgOp op,
                                              Value result);

  bool readsInput(unsigned index) const { return isRead[index]; }
  bool readsLoop(unsigned loop) const { return isRead[firstLoop + loop]; }

  void setInput(unsigned index, double value) { slots[index] = value; }
  void setLoop(unsigned loop, int64_t position) {
    slots[firstLoop + loop] = static_cast<double>(position);
  }
  std::optional<double> run();

private:
  struct Step {
    ScalarFunction function;
    SmallVector<unsigned, 4> operands;
    unsigned result = 0;
  };

  /// The body's arguments, the loop positions, then all other values.
  SmallVector<double> slots;
  SmallVector<bool> isRead;
  unsigned firstLoop = 0, resultSlot = 0;
  std::vector<Step> steps;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANALYSIS_SCALARPROGRAM_H
