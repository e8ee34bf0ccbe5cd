//===- ValidationSet.h - Samples, and their float results -------*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_VALIDATIONSET_H
#define QGRAPH_LIB_EVALUATE_VALIDATIONSET_H

#include "Calibrate/Sampling.h"
#include "Evaluate/OutputMetrics.h"

namespace mlir::qgraph {

/// The error of one output, over all samples.
struct OutputEvaluation {
  std::string name;
  OutputKind kind = OutputKind::Values;
  ErrorSums sums;
  double loss = 0;
  /// The loss without its KL term, and the standard error of that.
  double plainLoss = 0, deviation = 0;
};

/// How far a quantized model is from float.
struct Evaluation {
  const OutputEvaluation &getWorst() const;
  double getLoss() const { return getWorst().loss; }

  SmallVector<OutputEvaluation, 1> outputs;
  /// For each sample, how much lower the losses would be without it.
  std::vector<double> lossBySample;
  /// Why the model did not run to its end, or empty.
  std::string fault;
  int64_t weightBytes = 0;
};

/// Holds some samples, and the float model's results for them.
class ValidationSet {
public:
  /// Takes at most `count` samples, and fewer if their results exceed `bytes`.
  /// `function` is the float model, and must outlive the set.
  static FailureOr<ValidationSet> open(func::FuncOp function,
                                       const Sampling &sampling, size_t count,
                                       size_t bytes);

  /// Keeps the results of a float run that was made for another purpose.
  void addReference(const Sample &sample, ArrayRef<HostTensor> results);
  /// Runs the float model on the samples whose results are missing.
  LogicalResult complete();
  /// Leaves out the outputs that are the same for every sample. False if no
  /// other remains.
  bool ignoreConstantOutputs();
  /// From now on, `evaluate` rounds the key-value caches to these bits. Their
  /// own rows then show only the format, and are left out if another output
  /// remains. False if nothing changes.
  bool roundCaches(unsigned bits);
  /// A sample with a result in which nothing is finite, or null.
  const Sample *findUndefinedResult() const;

  /// `quantized` has this set's function, perhaps with integer borders.
  FailureOr<Evaluation> evaluate(ModuleOp quantized);

  func::FuncOp getFunction() const { return function; }
  ArrayRef<Sample> getSamples() const { return samples; }
  /// How many samples there were to choose from.
  size_t countOffered() const { return offered; }
  OutputMetrics &getMetrics() { return metrics; }

private:
  ValidationSet(func::FuncOp function, int threads, size_t bytes)
      : function(function), metrics(function), threads(threads),
        bytesLeft(int64_t(bytes)) {}
  /// The logits of one sample of a language model can take 100 MB, so the set
  /// ends where its bytes do, but not before its second sample.
  bool isFull() const { return bytesLeft <= 0 && referenceCount >= 2; }
  ArrayRef<HostTensor> getReference(const Sample &sample) const {
    return *references.at(sample.description);
  }
  OutputEvaluation evaluateOutput(size_t output, ArrayRef<ErrorSums> bySample,
                                  MutableArrayRef<double> lossBySample);

  func::FuncOp function;
  OutputMetrics metrics;
  int threads;
  unsigned cacheBits = 32;
  int64_t bytesLeft;
  size_t offered = 0, referenceCount = 0;
  std::vector<Sample> samples;
  /// By the sample's description.
  llvm::StringMap<std::optional<SmallVector<HostTensor>>> references;
  DenseSet<size_t> ignored;
};

/// Pages of zeros, which are most of a key-value cache, take no memory.
HostTensor copySparsely(const HostTensor &tensor, int64_t *bytesLeft = nullptr);

/// The result's own name, else `output` and its index.
std::vector<std::string> getResultNames(func::FuncOp function);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_VALIDATIONSET_H
