//===- Annotations.h - Placing annotations in the IR ------------*- C++ -*-===//

#ifndef QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H
#define QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H

#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

/// Inserts a qgraph.annotate op for each request, as it comes.
class AnnotationWriter final : public Annotations {
public:
  AnnotationWriter(ModuleOp module, ArrayRef<Layer> layers,
                   DenseSet<const Layer *> quantized);

  StringAttr annotateOperand(const Layer &layer, const LayerOperand &operand,
                             Attribute spec, ArrayRef<int64_t> axes) override;
  StringAttr annotateResult(const Layer &layer, Attribute spec) override;
  const Layer *getProducer(Value value) const override {
    return producers.lookup(value);
  }
  const Layer *getConsumer(OpOperand &use) const override {
    return consumers.lookup(&use);
  }
  bool isQuantized(const Layer &layer) const override {
    return quantized.contains(&layer);
  }

private:
  AnnotateOp create(const Layer &layer, StringRef role, Value value,
                    Attribute spec, ArrayRef<int64_t> axes);
  /// The plain or fixed spec that a shared spec leads to.
  Attribute resolve(Attribute spec) const;

  DenseMap<Value, const Layer *> producers;
  DenseMap<OpOperand *, const Layer *> consumers;
  DenseSet<const Layer *> quantized;
  /// The resolved spec of each site.
  DenseMap<StringAttr, Attribute> sites;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_ANNOTATE_ANNOTATIONS_H
