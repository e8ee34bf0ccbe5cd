//===- Trials.h - Building and evaluating mixes of schemes ------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H

#include "Evaluate/Sensitivity.h"
#include "Quantize/Pipeline.h"
#include "Support/HeldWarnings.h"
#include "llvm/Support/DebugLog.h"

/// A stream for one line under --debug-only=qgraph-search.
#define SEARCH_LOG() LDBG("qgraph-search")

namespace mlir::qgraph {

struct WidenedLayer {
  const Layer *layer;
  std::string scheme;
  /// Its share of the error before any layer was widened.
  double errorShare = 0;
  /// If not empty, the width of each group, which takes the scheme's place.
  std::string groupBits = {};
};

/// One mix of schemes, as the real pipeline quantizes it.
struct Trial {
  ~Trial() { weights.sweepAll(); }

  OwningOpRef<ModuleOp> module;
  ScratchConstants weights;
  HeldWarnings::List warnings;
  std::vector<WidenedLayer> widened;
  Evaluation evaluation;
};

/// Rescales a copy of a model once, and quantizes copies of that.
class Trials {
public:
  /// The model is that of `samples`. It stays float until a trial is accepted.
  Trials(Pipeline &pipeline, ValidationSet samples);
  ~Trials() { pipeline.onResults = nullptr; }

  LogicalResult rescale();
  /// A copy at stage 1. It sets the tunable layers, without ranges. The layers
  /// that are given a scheme stay free. Null after an error.
  OwningOpRef<ModuleOp> annotate(ArrayRef<WidenedLayer> given = {});
  /// The first trial sets the tunable layers. Null after an error.
  std::unique_ptr<Trial> build(std::vector<WidenedLayer> widened = {});
  LogicalResult evaluate(Trial &trial);
  /// Builds a trial and evaluates it. Null after an error.
  std::unique_ptr<Trial> run(std::vector<WidenedLayer> widened = {});
  /// Measures each level of each layer alone, on the samples that most of the
  /// error of `evaluation`, if any, comes from.
  FailureOr<std::vector<Sensitivity>> probe(ArrayRef<TunableLayer> probed,
                                            const Evaluation *evaluation,
                                            double negligible);
  /// Gives the trial's warnings, and puts it in the model's place.
  void accept(Trial &trial);

  Location getLoc() { return module.getLoc(); }
  func::FuncOp getSource() { return module.lookupSymbol<func::FuncOp>(entry); }
  /// These belong to a rescaled float copy without annotations.
  func::FuncOp getFunction() { return bare->lookupSymbol<func::FuncOp>(entry); }
  ArrayRef<Layer> getLayers() const { return layers; }
  ArrayRef<TunableLayer> getTunableLayers() const { return tunables; }
  const Work &getWork() const { return work; }

  ValidationSet &getValidationSet() { return validation; }
  Pipeline &getPipeline() { return pipeline; }

private:
  void setTunableLayers(Roundings roundings);
  void setRules(ArrayRef<WidenedLayer> widened);

  ModuleOp module;
  std::string entry;
  Pipeline &pipeline;
  ValidationSet validation;
  size_t ownRules;

  OwningOpRef<ModuleOp> rescaled, bare;
  ScratchConstants rescaledWeights;
  std::vector<Layer> layers;
  Work work;
  std::vector<TunableLayer> tunables;
  bool hasTunableLayers = false;
};

/// The loss of 20 dB.
constexpr double kUsableLoss = 0.01;

/// Some of the samples that calibrate.
FailureOr<ValidationSet> openCheck(ModuleOp module, const Pipeline &pipeline);

/// Evaluates the first trial. If that cannot be done, accepts it, says why, and
/// returns false.
bool evaluateOrAccept(Trials &trials, Trial &trial);

void remarkNotChecked(Location loc, StringRef reason);

/// Such as "'logits' has SQNR 12.30 dB, cosine ...", of the worst output.
std::string describeWorst(const Evaluation &evaluation);

/// Accepts a trial that has been evaluated, with one remark: its error, its
/// size, its share in integers and its widened layers. `note` becomes the last
/// line.
void acceptAndSummarize(Trials &trials, Trial &trial, StringRef note = "");

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H
