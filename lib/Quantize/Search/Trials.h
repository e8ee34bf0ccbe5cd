//===- Trials.h - Building and judging mixes of schemes ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H
#define QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H

#include "Evaluate/Sensitivity.h"
#include "Quantize/Pipeline.h"
#include "Support/HeldWarnings.h"

namespace mlir::qgraph {

struct WidenedLayer {
  const Layer *layer;
  StringRef scheme;
  /// Its share of the error before any layer was widened.
  double blame = 0;
  /// If not empty, the width of each group, which takes the scheme's place.
  std::string groupBits = {};
};

/// A model that the real pipeline made.
struct Trial {
  ~Trial() { weights.sweepAll(); }

  OwningOpRef<ModuleOp> module;
  ScratchConstants weights;
  HeldWarnings::List warnings;
  std::vector<WidenedLayer> widened;
  Verdict verdict;
};

/// Rescales a copy of a model once, and quantizes copies of that.
class Trials {
public:
  /// The model stays float until a trial is accepted.
  Trials(func::FuncOp function, Pipeline &pipeline, Judge judge);
  ~Trials() { pipeline.witness = nullptr; }

  LogicalResult rescale();
  /// A copy at stage 1, which sets switches without ranges. The layers that are
  /// given a scheme stay free. Null after an error.
  OwningOpRef<ModuleOp> annotate(ArrayRef<WidenedLayer> given = {});
  /// The first trial sets the switches. Null after an error.
  std::unique_ptr<Trial> build(std::vector<WidenedLayer> widened = {});
  LogicalResult judge(Trial &trial);
  /// Both of these.
  std::unique_ptr<Trial> run(std::vector<WidenedLayer> widened = {});
  /// On the samples that most of the error of `verdict`, if any, comes from.
  FailureOr<std::vector<Sensitivity>>
  probe(ArrayRef<Switch> probed, const Verdict *verdict, double negligible);
  /// Gives the trial's warnings, and puts it in the model's place.
  void accept(Trial &trial);

  Location getLoc() { return module.getLoc(); }
  ModuleOp getFloatModel() const { return module; }
  func::FuncOp getSource() { return module.lookupSymbol<func::FuncOp>(entry); }
  /// These belong to a rescaled float copy without annotations.
  func::FuncOp getFunction() { return bare->lookupSymbol<func::FuncOp>(entry); }
  ArrayRef<Layer> getLayers() const { return layers; }
  ArrayRef<Switch> getSwitches() const { return switches; }
  const Work &getWork() const { return work; }

  Judge &getJudge() { return referee; }
  Pipeline &getPipeline() { return pipeline; }

private:
  void setSwitches(Roundings roundings);
  void setRules(ArrayRef<WidenedLayer> widened);

  ModuleOp module;
  std::string entry;
  Pipeline &pipeline;
  Judge referee;
  size_t ownRules;

  OwningOpRef<ModuleOp> rescaled, bare;
  ScratchConstants rescaledWeights;
  std::vector<Layer> layers;
  Work work;
  std::vector<Switch> switches;
  bool hasSwitches = false;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_QUANTIZE_SEARCH_TRIALS_H
