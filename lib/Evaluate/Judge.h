//===- Judge.h - The error of a model's outputs -----------------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_JUDGE_H
#define QGRAPH_LIB_EVALUATE_JUDGE_H

#include "Calibrate/Sampling.h"
#include "Evaluate/Yardstick.h"

namespace mlir::qgraph {

struct OutputVerdict {
  std::string name;
  OutputKind kind = OutputKind::Values;
  ErrorSums sums;
  /// The loss over all samples. The same without the KL, and its standard
  /// error.
  double loss = 0, plainLoss = 0, deviation = 0;
};

struct Verdict {
  const OutputVerdict &getWorst() const;
  double getLoss() const { return getWorst().loss; }

  SmallVector<OutputVerdict, 1> outputs;
  /// For each sample, its part in the losses.
  std::vector<double> blame;
  /// Why the model did not run to its end, or empty.
  std::string fault;
  int64_t weightBytes = 0;
};

/// Holds some samples, and the float model's results for them.
class Judge {
public:
  /// Takes at most `count` samples, and fewer if their results exceed `bytes`.
  /// `function` is the float model, and must outlive the judge.
  static FailureOr<Judge> open(func::FuncOp function, const Sampling &sampling,
                               size_t count, size_t bytes);

  /// Keeps the results of a float run that was made for another purpose.
  void witness(const Sample &sample, ArrayRef<HostTensor> results);
  /// Runs the float model on the samples whose results are missing.
  LogicalResult complete();
  /// Leaves out the outputs that are the same for every sample. False if no
  /// other remains.
  bool ignoreConstantOutputs();
  /// A sample with a result in which nothing is finite, or null.
  const Sample *findUndefinedResult() const;

  /// `quantized` has the judge's function, perhaps with integer borders.
  FailureOr<Verdict> judge(ModuleOp quantized);

  ArrayRef<Sample> getSamples() const { return samples; }
  /// How many samples there were to choose from.
  size_t countOffered() const { return offered; }
  Yardstick &getYardstick() { return yardstick; }

private:
  Judge(func::FuncOp function, int threads, size_t bytes)
      : function(function), yardstick(function), threads(threads),
        bytesLeft(int64_t(bytes)) {}
  OutputVerdict judgeOutput(size_t output, ArrayRef<ErrorSums> bySample,
                            MutableArrayRef<double> blame);

  func::FuncOp function;
  Yardstick yardstick;
  int threads;
  int64_t bytesLeft;
  size_t offered = 0;
  std::vector<Sample> samples;
  /// By the sample's description.
  llvm::StringMap<std::optional<SmallVector<HostTensor>>> references;
  DenseSet<size_t> ignored;
};

/// Pages of zeros, which are most of a key-value cache, take no memory.
HostTensor copySparsely(const HostTensor &tensor, int64_t *bytesLeft = nullptr);

/// The result's own name, else `output` and its index.
SmallVector<std::string> getResultNames(func::FuncOp function);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_JUDGE_H
