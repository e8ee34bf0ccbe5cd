//===- Scheme.h - How a kind of layer is quantized and run ------*- C++ -*-===//

#ifndef QGRAPH_SCHEME_H
#define QGRAPH_SCHEME_H

#include "qgraph/Dialect/QGraph.h"
#include "qgraph/Layer.h"
#include "llvm/Support/Error.h"

#include <map>

namespace mlir::qgraph {

/// The specs that a scheme wants for one kind of layer. Null keeps float.
struct LayerConfig {
  SpecAttr activation;
  /// Also the spec of a matmul's right-hand side.
  SpecAttr weight;
  /// Whether the bias becomes int32, with a derived scale.
  bool deriveBias = false;
  /// For a function or softmax: the plain or fixed spec of its result. Null
  /// leaves that to the readers.
  Attribute result = nullptr;
  /// For an add: both inputs are rounded, with one scale.
  bool shareInputs = false;
};

/// What replaces the results of a layer: one value, null, or a ValueRange in
/// the order of `Layer::getResults`. A later result without a value stays as it
/// is.
struct KernelResults {
  template <typename T,
            typename = std::enable_if_t<std::is_convertible_v<T, Value>>>
  KernelResults(T result) : values(1, result) {}
  KernelResults(ValueRange results) : values(results) {}
  /// The first.
  operator Value() const { return values.empty() ? nullptr : values.front(); }

  SmallVector<Value, 1> values;
};

struct SchemeOptions {
  bool perChannel = true;
  /// Follows quantization-aware training, whose observer is a moving average.
  bool qat = false;
  /// These apply to static activations.
  bool signedActivations = true, symmetricActivations = false;
  /// Empty takes the default.
  std::string observer;
  /// For packed weights: the inputs that share a scale, or -1 for all. 0 takes
  /// the default.
  int64_t groupSize = 0;
  std::optional<bool> symmetricWeights = std::nullopt;
  /// The width of each group, in stored order. Empty takes the scheme's.
  std::vector<int32_t> groupBits = {};
};

/// What one quant type does to one kind of layer.
struct Scheme {
  /// Who registered the scheme, for error messages.
  std::string origin;
  std::function<LayerConfig(MLIRContext *, const SchemeOptions &)> getConfig;
  /// Builds the kernel for a layer in Q/DQ form, and returns what replaces the
  /// layer's results. Returns null, and builds nothing, if the layer is not
  /// quantized in this scheme's way. May be empty for elementwise layers.
  std::function<KernelResults(OpBuilder &, const Layer &)> buildKernel;
};

/// What holds for a quant type on every kind of layer. The repair, the searches
/// and the report know a quant type by these alone.
struct SchemeTraits {
  /// The time of a multiply-add, as a multiple of its time under W8A8.
  double time = 1;
  /// The bits that a weight takes, without its scales.
  double weightBits = 8;

  /// The more precise quant types that a layer may take in place of this one.
  /// Float is always the last resort, and is not listed.
  std::vector<std::string> wider = {};
  /// The quant types that have this one as a wider form, though they do not
  /// list it. This is how a new quant type serves the built-in ones.
  std::vector<std::string> narrower = {};

  // Each of these names a quant type that takes this one's place on some layers
  // before anything is measured. Empty leaves those layers to this one.

  /// For a linear layer whose input needs a scale for each token.
  std::string perToken = {};
  /// For the head of a language model, and its embeddings.
  std::string forHead = {};
  /// For the last linear layers before that head.
  std::string forLastBlocks = {};

  /// Other names that mean this quant type.
  std::vector<std::string> aliases = {};
};

/// The quant type that leaves layers alone.
constexpr StringLiteral kFloatScheme = "FLOAT";
bool isFloatScheme(StringRef quantType);

/// Schemes by quant type, such as "W8A8", and layer kind, such as "conv2d".
/// Quant types ignore letter case, and an alias stands for its quant type.
class SchemeRegistry {
public:
  /// Holds the built-in schemes.
  SchemeRegistry();

  /// The spelling under which a quant type is listed.
  std::string normalize(StringRef quantType) const;

  /// Fails if a name or `getConfig` is empty. A second registration of a key
  /// fails too, and names the first.
  llvm::Error add(StringRef quantType, StringRef kind, Scheme scheme);
  /// Fails if a cost is not positive, an alias is empty or taken, or the quant
  /// type has traits already.
  llvm::Error setTraits(StringRef quantType, SchemeTraits traits);
  /// Fails if any traits name a quant type that has no scheme. Entries may come
  /// in any order, so a quantizer checks this when it starts.
  llvm::Error verify() const;

  /// Null if there is none.
  const Scheme *lookup(StringRef quantType, StringRef kind) const;
  bool hasQuantType(StringRef quantType) const;
  /// The layer kinds of a quant type, sorted.
  std::vector<std::string> getKinds(StringRef quantType) const;
  /// In order of registration.
  ArrayRef<std::string> getQuantTypes() const { return quantTypes; }
  /// The defaults, if none were set. The names in them are normalized.
  const SchemeTraits &getTraits(StringRef quantType) const;
  /// The wider forms that either side declares, the cheapest first.
  SmallVector<StringRef> getWiderForms(StringRef quantType) const;

private:
  std::map<std::pair<std::string, std::string>, Scheme> schemes;
  std::map<std::string, SchemeTraits> traitsByType;
  std::vector<std::string> quantTypes;
};

/// The specs that a quant type gives to a linear layer, which stand for it in
/// questions about a whole model. They are null if it leaves such layers alone.
LayerConfig getLinearConfig(MLIRContext *context, StringRef quantType,
                            const SchemeOptions &options);

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::SchemeRegistry)

#endif // QGRAPH_SCHEME_H
