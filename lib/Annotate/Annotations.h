//===- Annotations.h - Placing annotations in the IR ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H
#define QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H

#include "Analysis/Queries.h"
#include "Layers/Flow.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Whether any operand of `layer` has an annotation.
bool isAnnotated(const Layer &layer);

/// Whether a reader that wants `wanted` can take data of the spec `given` as it
/// is. Either may be null.
bool fitsSpec(Attribute given, Attribute wanted);

/// Whether `value` is a view of dequantized data.
bool isDequantized(Value value);

/// Inserts a qgraph.annotate op for each request, as it comes.
class AnnotationWriter final : public Annotations {
public:
  AnnotationWriter(ModuleOp module, ArrayRef<Layer> layers,
                   DenseSet<const Layer *> quantized);

  StringAttr annotateOperand(const Layer &layer, const LayerOperand &operand,
                             Attribute spec, ArrayRef<int64_t> axes) override;
  StringAttr annotateResult(const Layer &layer, Attribute spec,
                            unsigned index) override;
  SmallVector<const Layer *> runAnnotator(StringRef name,
                                          const LayerConfig &config,
                                          const LayerFilter &filter) override;
  ArrayRef<Layer> getLayers() const override { return layers; }
  const Layer *getProducer(Value value) const override {
    return producers.lookup(value);
  }
  const Layer *getConsumer(OpOperand &use) const override {
    return consumers.lookup(&use);
  }
  bool isQuantized(const Layer &layer) const override {
    return quantized.contains(&layer);
  }

  /// Marks the f32 arguments, or results, to be passed as integers.
  void annotateArguments(func::FuncOp function, SpecAttr spec);
  void annotateResults(func::FuncOp function, SpecAttr spec);
  /// From now on, a request replaces the annotation that it finds.
  void startOverriding() { overriding = true; }

  /// Fails if an annotator or a callback has asked for the impossible.
  LogicalResult getStatus() const { return status; }

private:
  InFlightDiagnostic reportMistake(Location loc) {
    status = failure();
    return emitError(loc);
  }
  AnnotateOp create(Location loc, const Twine &name, Value value,
                    Attribute spec, ArrayRef<int64_t> axes);
  StringAttr replace(AnnotateOp op, Attribute spec, ArrayRef<int64_t> axes);
  AnnotateOp create(const Layer &layer, StringRef role, Value value,
                    Attribute spec, ArrayRef<int64_t> axes);
  /// Puts `existing`, on which `operand` reads, in one group with other sites.
  StringAttr join(const Layer &layer, const LayerOperand &operand,
                  AnnotateOp existing, SharedSpecAttr spec);
  AnnotateOp annotateActivation(const Layer &layer, Value value, Attribute spec,
                                ArrayRef<int64_t> axes);
  bool serves(AnnotateOp op, const Layer &layer, Attribute spec) const;
  bool isForAllReaders(AnnotateOp op, const Layer &reader) const;
  /// The plain or fixed spec that a shared spec leads to.
  Attribute resolve(Attribute spec) const;

  ModuleOp module;
  ArrayRef<Layer> layers;
  LogicalResult status = success();
  bool overriding = false;
  /// How many specs were asked for, to tell whether an annotator did anything.
  size_t requests = 0;
  Producers producers;
  DenseMap<OpOperand *, const Layer *> consumers;
  DenseSet<const Layer *> quantized;
  /// The resolved spec of each site.
  DenseMap<StringAttr, Attribute> sites;
  DenseMap<StringAttr, unsigned> suffixes;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H
