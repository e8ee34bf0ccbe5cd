//===- Quantizer.h - Deciding which edges to quantize -----------*- C++ -*-===//

#ifndef QGRAPH_QUANTIZER_H
#define QGRAPH_QUANTIZER_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

/// What an annotator sees of the graph, and how it places specs.
class Annotations {
public:
  virtual ~Annotations();

  /// Puts `spec` on an operand, unless an annotation stands there already.
  /// Readers of one value with equal specs share an annotation. `axes` are
  /// those with a scale for each index. Returns the site's name, for shared and
  /// derived specs to refer to, or null if the operand is not f32.
  virtual StringAttr annotateOperand(const Layer &layer,
                                     const LayerOperand &operand,
                                     Attribute spec,
                                     ArrayRef<int64_t> axes = {}) = 0;
  /// Puts `spec` on the layer's result, for all of its readers.
  virtual StringAttr annotateResult(const Layer &layer, Attribute spec) = 0;

  /// The layer whose result is `value`, or null.
  virtual const Layer *getProducer(Value value) const = 0;
  /// The layer of which `use` is an operand, or null.
  virtual const Layer *getConsumer(OpOperand &use) const = 0;
  /// Whether the quantizer has a config for `layer`.
  virtual bool isQuantized(const Layer &layer) const = 0;
};

/// Says which spec goes on which edge of a layer.
using Annotator =
    std::function<void(const Layer &, const LayerConfig &, Annotations &)>;

/// Annotators by layer kind.
class AnnotatorRegistry {
public:
  /// Holds the built-in annotators.
  AnnotatorRegistry();

  /// Replaces any earlier annotator of `kind`.
  void add(StringRef kind, Annotator annotator) {
    annotators[kind] = std::move(annotator);
  }
  /// Null if there is none.
  const Annotator *lookup(StringRef kind) const;

private:
  llvm::StringMap<Annotator> annotators;
};

/// Annotates modules. It holds no state but its settings, which default to W8A8
/// with per-channel weights.
class Quantizer {
public:
  Quantizer &setScheme(StringRef quantType) {
    scheme = quantType.str();
    return *this;
  }
  Quantizer &setPerChannel(bool perChannel) {
    options.perChannel = perChannel;
    return *this;
  }

  /// Runs the annotator of each layer for which the scheme has a config.
  LogicalResult annotate(ModuleOp module) const;
  /// Checks that sites exist and that the specs of each sharing group agree.
  LogicalResult validate(ModuleOp module) const;

private:
  std::string scheme = "W8A8";
  SchemeOptions options;
};

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::AnnotatorRegistry)

#endif // QGRAPH_QUANTIZER_H
