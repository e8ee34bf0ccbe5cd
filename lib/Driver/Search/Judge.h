//===- Judge.h - The error of a model's outputs -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_DRIVER_SEARCH_JUDGE_H
#define QGRAPH_LIB_DRIVER_SEARCH_JUDGE_H

#include "Calibrate/Sampling.h"
#include "Execution/Executable.h"

namespace mlir::qgraph {

/// Energies of noise, as shares of that of the signal.
struct Verdict {
  /// The sum over the outputs, and over those that overwrite no argument.
  double total = 0, stateless = 0;
  /// That of the worst output, and the same with two standard errors added,
  /// which other samples are unlikely to exceed.
  double worst = 0, cautious = 0;
};

using Runner =
    function_ref<llvm::Expected<SmallVector<HostTensor>>(ArrayRef<HostTensor>)>;

/// Holds some samples, and the float model's results for them.
class Judge {
public:
  /// Takes at most `count` samples.
  static FailureOr<Judge> create(func::FuncOp function,
                                 const Sampling &sampling, size_t count,
                                 Runner reference);

  FailureOr<Verdict> judge(Runner model) const;
  size_t countSamples() const { return cases.size(); }

private:
  struct Case {
    std::string description;
    SmallVector<HostTensor> inputs, expected;
  };

  explicit Judge(Location loc) : loc(loc) {}

  Location loc;
  std::vector<Case> cases;
  /// For each result, whether it overwrites an argument.
  SmallVector<bool> states;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DRIVER_SEARCH_JUDGE_H
