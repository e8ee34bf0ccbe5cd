//===- Quantizer.h - Deciding which edges to quantize -----------*- C++ -*-===//

#ifndef QGRAPH_QUANTIZER_H
#define QGRAPH_QUANTIZER_H

#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Scheme.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

struct ModuleDecisions;
class Target;
struct TargetConstraints;

/// An empty filter accepts every layer.
using LayerFilter = std::function<bool(const Layer &)>;

/// What annotators and callbacks see of the graph, and how they place specs.
class Annotations {
public:
  virtual ~Annotations() = default;

  /// Puts `spec` on an operand. For an annotator, an annotation that is there
  /// already stands; a callback replaces it, for this reader only. Readers of
  /// one value with equal specs share an annotation. `axes` are those with a
  /// scale for each index. Returns the site's name, for shared and derived
  /// specs to refer to, or null if the operand is not f32. A null spec, here
  /// and below, asks for nothing.
  virtual StringAttr annotateOperand(const Layer &layer,
                                     const LayerOperand &operand,
                                     Attribute spec,
                                     ArrayRef<int64_t> axes = {}) = 0;
  /// Puts `spec` on the layer's result of that index, for all of its readers.
  virtual StringAttr annotateResult(const Layer &layer, Attribute spec,
                                    unsigned index = 0) = 0;
  /// Runs the annotator registered as `name` on each layer of that kind that
  /// `filter` accepts, and returns the layers that it annotated. An unknown
  /// name is an error, and makes `Quantizer::annotate` fail.
  virtual SmallVector<const Layer *>
  runAnnotator(StringRef name, const LayerConfig &config,
               const LayerFilter &filter = nullptr) = 0;

  /// In program order.
  virtual ArrayRef<Layer> getLayers() const = 0;
  /// The layer of which `value` is a result, or null.
  virtual const Layer *getProducer(Value value) const = 0;
  /// The layer of which `use` is an operand, or null.
  virtual const Layer *getConsumer(OpOperand &use) const = 0;
  /// Whether the quantizer has a config for `layer`.
  virtual bool isQuantized(const Layer &layer) const = 0;
};

/// Says which spec goes on which edge of a layer.
using Annotator =
    std::function<void(const Layer &, const LayerConfig &, Annotations &)>;

/// Gives annotators to kinds. It holds none itself: each goes into the traits
/// of its kind, in the context's KindRegistry.
class AnnotatorRegistry {
public:
  explicit AnnotatorRegistry(MLIRContext *context) : context(context) {}

  /// Calls `KindRegistry::overrideAnnotator`. An empty name or annotator is
  /// refused, and makes `Quantizer::annotate` fail.
  void add(StringRef kind, Annotator annotator);
  /// Reports an entry that `add` has refused.
  LogicalResult verify(Location loc) const;

private:
  MLIRContext *context;
  std::string mistake;
};

/// A scheme for some layers.
struct Rule {
  LayerFilter filter;
  /// A quant type. "FLOAT" is the decision to keep the layers float.
  std::string scheme;
  SchemeOptions options;
  /// How --quant-explain and errors name the rule.
  std::string description;
  /// Where errors about the rule point.
  std::optional<Location> location;
  /// The pattern of names in `filter`, if any, for suggestions.
  std::string namePattern;
  /// Quantizes the layers even where their neighbours stay float.
  bool force = false;

  bool accepts(const Layer &layer) const { return !filter || filter(layer); }
};

/// What a quantizer will do with a layer.
struct PlannedLayer {
  LayerConfig config;
  /// The config that it would get if it were marked as needing a scale for each
  /// token. Empty if that mark would change nothing.
  std::optional<LayerConfig> perToken;
  /// Its first operand will have its scale already: a fixed one, as after a
  /// sigmoid, or that of an argument which arrives as integers.
  bool readsFixedScale = false, readsQuantizedArgument = false;
};
/// By the layer's name.
using PlannedLayers = llvm::StringMap<PlannedLayer>;

/// The built-in static schemes.
enum class Precision { A8W8, A8W4, A16W8 };

/// Annotates modules. It holds no state but its settings, which default to A8W8
/// with per-channel weights, and not QAT.
class Quantizer {
public:
  using Callback = std::function<void(Annotations &)>;

  Quantizer &configure(Precision precision, bool perChannel, bool qat) {
    return setPrecision(precision).setPerChannel(perChannel).setQat(qat);
  }
  Quantizer &setPrecision(Precision precision);
  /// Any registered quant type.
  Quantizer &setScheme(StringRef quantType);
  Quantizer &setPerChannel(bool perChannel);
  Quantizer &setQat(bool qat);
  Quantizer &setOptions(SchemeOptions newOptions);
  /// Whether the f32 arguments, and results, of public functions become
  /// integers.
  Quantizer &setQuantizedInputs(bool quantized);
  Quantizer &setQuantizedOutputs(bool quantized);
  /// The target whose constraints `annotate` obeys, and that `validate` asks.
  /// It must outlive the quantizer.
  Quantizer &setTarget(const Target *newTarget);

  StringRef getScheme() const { return scheme; }
  const SchemeOptions &getOptions() const { return options; }
  /// Null if none is set.
  const Target *getTarget() const { return target; }
  /// Those of its target.
  TargetConstraints getConstraints() const;

  /// A layer follows the first rule that accepts it, else the settings above.
  Quantizer &addRule(Rule rule);
  /// Rules and annotators leave the layers of this function as they are.
  Quantizer &skipFunction(StringRef name);
  /// Callbacks run after the annotators, in the order added.
  Quantizer &addCallback(Callback callback);
  /// Takes settings and rules from a YAML recipe, or reports what is wrong.
  LogicalResult loadRecipe(MLIRContext *context, StringRef path);

  /// Fails, before it changes anything, on an unknown scheme or a rule that
  /// accepts no layer.
  LogicalResult annotate(ModuleOp module) const;
  /// What `annotate` would decide for each of the module's `layers` that it
  /// would newly quantize, before any callback. It fails where that would, but
  /// neither warns nor changes the IR.
  FailureOr<PlannedLayers> plan(ModuleOp module, ArrayRef<Layer> layers) const;
  /// Checks that specs fit their types and sites, that each sharing group
  /// agrees, and that the target, if one is set, can run the result.
  LogicalResult validate(ModuleOp module) const;

private:
  FailureOr<ModuleDecisions> decide(ModuleOp module,
                                    ArrayRef<Layer> layers) const;

  std::string scheme = "W8A8";
  SchemeOptions options;
  bool quantizedInputs = false, quantizedOutputs = false;
  const Target *target = nullptr;
  std::vector<Rule> rules;
  std::vector<Callback> callbacks;
  llvm::StringSet<> skippedFunctions;
};

/// The annotations that need a range. A compiler with an executor of its own
/// calls `setRange` on each, instead of running --quant-calibrate.
FailureOr<SmallVector<AnnotateOp>> findSitesToCalibrate(ModuleOp module);

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::AnnotatorRegistry)

#endif // QGRAPH_QUANTIZER_H
