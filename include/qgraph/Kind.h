//===- Kind.h - What QGraph knows about a kind of layer ---------*- C++ -*-===//
//
// A matcher gives each layer the name of its kind. Everything else asks the
// traits that are registered under that name, and never compares the name.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_KIND_H
#define QGRAPH_KIND_H

#include "qgraph/Quantizer.h"

namespace mlir::qgraph {

/// How the elements of a layer's result come from those of its operands.
enum class Computation {
  /// In none of the ways below.
  Other,
  /// Sums of products of the first two operands.
  Product,
  /// Rows of the weight.
  Lookup,
  /// Copies of input elements, or of a constant.
  Move,
  /// Weighted means of a few input elements.
  Interpolation,
  /// The mean or the maximum of a window.
  Pool,
  /// The sum of two inputs, which can join the product that computes one.
  Sum,
  /// Any other arithmetic on one element of each input.
  Arithmetic,
  /// A function of one element, which a table can hold.
  Function,
  /// One element, limited to an interval. It has no scale of its own.
  Clamp,
  /// One element, scaled by statistics of its row.
  Normalization,
};

/// When the readers of a layer's result make the layer worth quantizing. Only
/// products gain much from integers; the layers between them are quantized to
/// keep a stretch of the graph in integers.
enum class Worth {
  Always,
  /// A quantized product reads the result, or else no float op does.
  UnlessReadAsFloat,
  /// The same, where returning the result counts as a float op.
  UnlessReadOrReturnedAsFloat,
  /// All readers round the result to one spec, so that the layer adds no
  /// rounding after it.
  IfReadersRoundAlike,
};

/// How firmly the user asks for a layer to be quantized.
enum class Request { Default, Rule, ForcedRule };

/// The operands of a kind, in order, and the number of groups in their layouts.
struct CanonicalForm {
  size_t activations = 1;
  /// Of each activation, and of the first result. 0 accepts any number; a
  /// product then needs one number for all.
  size_t rank = 0;
  /// 0 if there is no weight. After activations and a weight, a bias may come.
  size_t weightRank = 0;
};

/// The sizes of a tensor, with an estimate for each dynamic one.
using SizeEstimator = function_ref<SmallVector<int64_t>(Value)>;

/// The defaults describe a kind of which nothing is known.
struct KindTraits {
  Computation computation = Computation::Other;
  /// Without one, a matcher may return any operands.
  std::optional<CanonicalForm> form;
  /// `Layer::window` slides over the input, which is [B, H, W, C].
  bool hasWindow = false;
  /// Each row is multiplied with one of `Layer::groups` weights, by choice.
  bool choosesExperts = false;
  /// The result holds every element of the input, and nothing else.
  bool rearranges = false;
  /// The inputs lie side by side in the result, so they need one scale.
  bool joinsInputs = false;
  /// The result holds a constant beside the input.
  bool pads = false;
  /// Elements far below the largest have no effect, so a mask can hide them.
  bool takesMaximum = false;
  /// The rows of the result are not negative, and sum to 1.
  bool yieldsProbabilities = false;
  /// The function may change too much between two steps of its input.
  bool mayBeSteep = false;
  /// The lowest and highest result, whatever the input: [0, 1] or [-1, 1].
  std::optional<std::pair<float, float>> resultRange;

  /// Says which spec goes on which edge. Without one, layers stay float.
  Annotator annotator;
  /// The annotator leaves the inputs float.
  bool readsFloats = false;
  Worth worth = Worth::Always;
  /// The layer fuses with float code for free, so it is worth quantizing only
  /// if its inputs are integers already.
  bool needsIntegerInputs = false;
  /// The annotator sees each layer, as if a rule had named it, and whatever
  /// `worth` and `needsIntegerInputs` say.
  bool ignoresNeighbours = false;
  /// Why this layer should stay float despite the request, or an empty string.
  std::function<std::string(const Layer &, Request)> whyFloat;
  /// The time that one element of the result takes, in multiply-adds. Without
  /// it, that of an elementwise loop is assumed.
  std::function<double(const Layer &, SizeEstimator)> getWorkPerElement;
};

/// The traits of each kind of layer.
class KindRegistry {
public:
  /// Holds the built-in kinds.
  KindRegistry();

  /// Fails on a name that is empty or taken, and on traits that lack the form
  /// which their computation needs.
  llvm::Error add(StringRef kind, KindTraits traits);
  /// Replaces the annotator of `kind`, and sets its `ignoresNeighbours`. A kind
  /// that is not registered yet is registered, with the default traits.
  void overrideAnnotator(StringRef kind, Annotator annotator);
  /// A kind that only a matcher names has the default traits.
  const KindTraits &lookup(StringRef kind) const;
  const llvm::StringMap<KindTraits> &getKinds() const { return kinds; }

private:
  llvm::StringMap<KindTraits> kinds;
  KindTraits unknown;
};

//===----------------------------------------------------------------------===//
// Questions about a layer that its traits answer
//===----------------------------------------------------------------------===//

inline bool computes(const Layer &layer, Computation computation) {
  return layer.getTraits().computation == computation;
}

inline bool isProduct(const Layer &layer) {
  return computes(layer, Computation::Product);
}

inline bool isConvolution(const Layer &layer) {
  return isProduct(layer) && layer.getTraits().hasWindow;
}

/// A product of two activations.
inline bool isMatmul(const Layer &layer) {
  return isProduct(layer) && !layer.find(OperandRole::Weight);
}

/// A product of each row with one weight matrix, the same for all rows.
inline bool isLinear(const Layer &layer) {
  return isProduct(layer) && !isMatmul(layer) && !isConvolution(layer) &&
         !layer.getTraits().choosesExperts;
}

/// Whether the result lies within the range of the inputs, and so can take
/// their scale.
inline bool keepsScale(const Layer &layer) {
  return computes(layer, Computation::Move) ||
         computes(layer, Computation::Interpolation) ||
         (computes(layer, Computation::Pool) && layer.getTraits().takesMaximum);
}

/// A move that takes the spec of its readers, as a reshape does.
inline bool isView(const Layer &layer) {
  return computes(layer, Computation::Move) &&
         layer.getTraits().worth == Worth::IfReadersRoundAlike;
}

//===----------------------------------------------------------------------===//
// Annotators that serve many kinds
//===----------------------------------------------------------------------===//

/// The axes along which `spec` gives the operand a scale for each index.
SmallVector<int64_t> getScaleAxes(const LayerOperand &operand, SpecAttr spec);

/// Puts `spec`, unless it is null, on an operand with the axes that it needs.
/// Returns the site's name, or null.
StringAttr annotateIfSet(const Layer &layer, const LayerOperand &operand,
                         SpecAttr spec, Annotations &annotations);

/// Rounds each operand, and leaves the results to their readers. A layer that
/// feeds float code is thus not rounded for nothing.
void annotateInputs(const Layer &layer, const LayerConfig &config,
                    Annotations &annotations);

/// Gives each result the config's `result` spec, if it has one.
void annotateResults(const Layer &layer, const LayerConfig &config,
                     Annotations &annotations);

/// For a layer whose results lie within the range of its inputs: they all share
/// one scale.
void annotateCopy(const Layer &layer, const LayerConfig &config,
                  Annotations &annotations);

/// Rounds both factors, and derives the scale of the bias from theirs.
void annotateProduct(const Layer &layer, const LayerConfig &config,
                     Annotations &annotations);

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::KindRegistry)

#endif // QGRAPH_KIND_H
