//===- FirstChoices.h - Layers that a scheme would ruin ---------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_FIRSTCHOICES_H
#define QGRAPH_LIB_ANNOTATE_FIRSTCHOICES_H

#include "Layers/Flow.h"
#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

/// What the graph alone says against the default scheme. A rule that matches a
/// layer stands above all of it.
class FirstChoices {
public:
  /// The last rule is the default. `target` must outlive this object.
  FirstChoices(ArrayRef<Layer> layers, ArrayRef<Rule> rules,
               const TargetConstraints &target);

  /// The scheme that takes the default's place, or nothing.
  StringRef getScheme(const Layer &layer) const {
    return schemes.lookup(&layer);
  }
  /// Gives the probabilities of attention a scale for each row.
  void refine(const Layer &layer, LayerConfig &config) const;

private:
  void widenVocabularies(ArrayRef<Layer> layers, ArrayRef<Rule> rules,
                         const SchemeTraits &traits);
  void widenLastBlocks(ArrayRef<Layer> layers, const Layer &head,
                       StringRef scheme);

  Producers producers;
  const TargetConstraints &target;
  DenseMap<const Layer *, StringRef> schemes;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_FIRSTCHOICES_H
