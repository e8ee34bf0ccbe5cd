//===- Algorithm.h - Rewrites that keep a model accurate --------*- C++ -*-===//
//
// An algorithm, such as GPTQ, runs between two stages of --quantize. It needs
// the JIT, so this header is for compilers that link QGraph::QGraph.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_ALGORITHM_H
#define QGRAPH_ALGORITHM_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qgraph/Quantizer.h"
#include "qgraph/Watch.h"

#include <any>
#include <list>

namespace mlir::qgraph {

struct Sampling;
class SteppedRun;

/// The model and the samples, as one run of an algorithm sees them. A method
/// that fails has reported why.
class AlgorithmContext {
public:
  AlgorithmContext(ModuleOp module, std::vector<Layer> layers,
                   const Quantizer &quantizer, const Sampling &sampling,
                   std::any &statistics);
  ~AlgorithmContext();

  ModuleOp getModule() const { return module; }
  /// In program order, as they were when the algorithm started.
  ArrayRef<Layer> getLayers() const { return layers; }
  /// The specs that stage 1 will give. After it, they are on the
  /// qgraph.annotate ops that define the layers' operands.
  FailureOr<PlannedLayers> planLayers() const {
    return quantizer.plan(module, layers);
  }

  /// The function that the samples are for.
  FailureOr<func::FuncOp> getSampledFunction() const;
  /// How many threads the user allows, or 0 for one a CPU.
  int getThreads() const;
  /// Runs the model on each sample. Annotations round nothing.
  LogicalResult watch(ArrayRef<Watch> watches) const;

  /// Starts to run all samples side by side, a layer at a time, and returns how
  /// many there are.
  FailureOr<size_t> startSteps();
  /// Runs on to `operand`, and shows it for each sample. The weights of later
  /// layers may change between two steps. Steps go in program order, to layers
  /// outside any loop or branch.
  LogicalResult stepTo(const LayerOperand &operand, const Watcher &watcher);

  /// For an algorithm that takes samples: gives one warning, which continues
  /// "N layer(s), such as 'name', " with `problem`. The layers of other public
  /// functions do not count, since these samples are not for them.
  void warnOfLayers(ArrayRef<const Layer *> affected, StringRef problem) const;

  /// A place for what the samples showed. The repair and the searches try many
  /// mixes of schemes on one float model, and each finds here what the last one
  /// left, unless an algorithm invalidates statistics. It starts as `T()`.
  template <typename T>
  T &getStatistics() {
    T *known = std::any_cast<T>(&statistics);
    return known ? *known : statistics.emplace<T>();
  }

private:
  ModuleOp module;
  std::vector<Layer> layers;
  const Quantizer &quantizer;
  const Sampling &sampling;
  std::any &statistics;
  std::unique_ptr<SteppedRun> steps;
};

/// What decides whether an algorithm is a default.
struct ModelSummary {
  /// After stage 0.
  ModuleOp module;
  /// The quant type that the user named, normalized.
  std::string scheme;
  /// Whether some linear layer or convolution will have weights that are packed
  /// in groups, that are not, and that have fewer than 8 bits.
  bool hasPackedWeights = false, hasUnpackedWeights = false;
  bool hasLowBitWeights = false;
  /// The multiply-adds of all linear layers, and of all convolutions.
  double linearOperations = 0, convolutionOperations = 0;
};

struct Algorithm {
  enum class Stage {
    /// Runs once, in the order that the user lists, and must keep the float
    /// results on the samples.
    AfterPrepare,
    /// These run again for each mix of schemes that is tried, in the order of
    /// registration.
    AfterAnnotate,
    AfterCalibrate
  };

  /// These three are required. `algorithms=` takes the name, which is of
  /// lower-case letters, digits, '-' and ':'.
  std::string name;
  std::optional<Stage> stage;
  std::function<LogicalResult(AlgorithmContext &)> run;

  /// 0 if it reads no samples. Else it needs some, and gets this many large
  /// ones at most, evenly spaced, or more small ones.
  size_t samples = 0;
  /// It changes weights after stage 1, so what was measured under another mix
  /// of schemes, or saved in a statistics file, no longer fits. It runs after
  /// the algorithms of its stage that do not.
  bool invalidatesStatistics = false;
  /// It stores an order of each packed weight's inputs, which bits-per-weight
  /// must pay for.
  bool permutesInputs = false;
  /// The name of an earlier algorithm that is dropped if both are listed.
  std::string replaces = {};

  /// Whether it runs when there are samples and the user lists no algorithms.
  /// Empty means never.
  std::function<bool(const ModelSummary &)> isDefault = nullptr;
  /// Why it is no default for a target, if that is so. The user is told, and
  /// may still list it.
  std::function<std::optional<std::string>(const Target &,
                                           const ModelSummary &)>
      whyUnsuited = nullptr;
};

class AlgorithmRegistry {
public:
  /// Holds the built-in algorithms.
  AlgorithmRegistry();

  /// Fails if the entry is incomplete, or its name is malformed or taken.
  llvm::Error add(Algorithm algorithm);
  /// Null if there is none. Ignores letter case, and takes '_' for '-'.
  const Algorithm *lookup(StringRef name) const;
  /// In order of registration.
  const std::list<Algorithm> &getAll() const { return algorithms; }

private:
  std::list<Algorithm> algorithms;
};

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::AlgorithmRegistry)

#endif // QGRAPH_ALGORITHM_H
