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

struct Scheme {
  /// Who registered the scheme, for error messages.
  std::string origin;
  std::function<LayerConfig(MLIRContext *, const SchemeOptions &)> getConfig;
  /// Builds the kernel for a layer in Q/DQ form, and returns what replaces the
  /// layer's result. Returns null, and builds nothing, if the layer is not
  /// quantized in this scheme's way. May be empty for elementwise layers.
  std::function<Value(OpBuilder &, const Layer &)> buildKernel;
};

/// Schemes by quant type, such as "W8A8", and layer kind, such as "conv2d".
/// Quant types ignore letter case, and "A8W8" means "W8A8".
class SchemeRegistry {
public:
  /// Holds the built-in schemes.
  SchemeRegistry();

  /// The spelling under which a quant type is listed.
  static std::string normalize(StringRef quantType);

  /// A second registration of a key fails, and names the first.
  llvm::Error add(StringRef quantType, StringRef kind, Scheme scheme);
  /// Null if there is none.
  const Scheme *lookup(StringRef quantType, StringRef kind) const;
  bool hasQuantType(StringRef quantType) const;
  /// The layer kinds of a quant type, sorted.
  std::vector<std::string> getKinds(StringRef quantType) const;
  /// In order of registration.
  ArrayRef<std::string> getQuantTypes() const { return quantTypes; }

private:
  std::map<std::pair<std::string, std::string>, Scheme> schemes;
  std::vector<std::string> quantTypes;
};

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::SchemeRegistry)

#endif // QGRAPH_SCHEME_H
