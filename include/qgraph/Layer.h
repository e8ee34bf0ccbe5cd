//===- Layer.h - Layers, and the matchers that find them --------*- C++ -*-===//

#ifndef QGRAPH_LAYER_H
#define QGRAPH_LAYER_H

#include "mlir/IR/Operation.h"

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace mlir::qgraph {

/// How a tensor relates to a kernel's canonical form: dimension i of that form
/// merges the tensor's axes `layout[i]`, in order. An empty group has size 1,
/// and so has any axis that no group lists.
using Layout = SmallVector<SmallVector<int64_t, 2>, 4>;

struct KindTraits;

enum class OperandRole { Activation, Weight, Bias };

struct LayerOperand {
  OpOperand *edge = nullptr;
  OperandRole role = OperandRole::Activation;
  /// For a weight or bias, the first group is the output channel.
  Layout layout;

  Value get() const { return edge->get(); }
};

struct LayerResult {
  Value value;
  Layout layout;
};

/// A sliding window over height and width.
struct Window {
  /// 0 covers the whole axis.
  std::array<int64_t, 2> kernel = {1, 1};
  std::array<int64_t, 2> strides = {1, 1};
  std::array<int64_t, 2> dilations = {1, 1};
  /// Top, left, bottom, right.
  std::array<int64_t, 4> padding = {0, 0, 0, 0};
  /// A transposed convolution first spreads its input this far apart.
  std::array<int64_t, 2> spread = {1, 1};
};

/// A layer, whatever its spelling in the IR. The built-in kinds have these
/// canonical forms:
///
///   linear                  [..., K], weight [N, K], bias [N] -> [..., N]
///   matmul                  [B, M, K], [B, K, N] -> [B, M, N]
///   conv2d                  [B, H, W, C], weight [N, KH, KW, C / groups],
///                           bias [N] -> [B, OH, OW, N]
///   moe                     [..., K], weight [groups * N, K] -> [..., N]
///   max_pool2d, avg_pool2d  [B, H, W, C] -> [B, OH, OW, C]
///
/// conv1d and the transposed convolutions have the form of conv2d, with H = 1
/// for one axis. An embedding has only a weight, [rows, width]. The other kinds
/// have empty layouts.
struct Layer {
  /// The name under which KindRegistry and the other registries are asked.
  std::string kind;
  /// Unique in the module. Set by findLayers, not by the matcher.
  std::string name;
  /// The kind of a larger layer, such as attention, of which this is a part. A
  /// rule for that kind takes all its parts. Also set by findLayers.
  std::string partOf;
  /// The op on which the layer was matched.
  Operation *anchor = nullptr;
  /// The anchor, and the ops around it that belong to the layer.
  SmallVector<Operation *> ops;
  /// Activations come first. Several may read one value.
  SmallVector<LayerOperand, 3> operands;
  Value result;
  Layout resultLayout;
  /// The results after the first, such as a cache that the layer updates. Ops
  /// of one block compute them all.
  SmallVector<LayerResult, 0> otherResults;

  Window window;
  /// The groups of a convolution, or the experts of a moe layer.
  int64_t groups = 1;
  /// What avg_pool2d divides each sum by.
  float divisor = 1;

  /// The first operand with `role`, or null.
  const LayerOperand *find(OperandRole role) const;
  /// `result`, then the values of `otherResults`.
  SmallVector<Value, 1> getResults() const;
  /// Those of its kind; see Kind.h.
  const KindTraits &getTraits() const;
};

/// Recognizes a layer anchored at an op, without changing the IR.
using Matcher = std::function<std::optional<Layer>(Operation *)>;

class MatcherRegistry {
public:
  /// Holds the built-in matchers.
  MatcherRegistry();

  /// A matcher is tried before those added earlier. An empty one is refused,
  /// and makes each pass that finds layers fail.
  void add(Matcher matcher);
  /// Reports an entry that `add` has refused.
  LogicalResult verify(Location loc) const;
  /// After reporting a matcher's mistake, returns a layer without an anchor.
  std::optional<Layer> match(Operation *op) const;

private:
  std::vector<Matcher> matchers;
  bool hasRefused = false;
};

/// The layers under `root`, in program order. A layer keeps the name that an
/// earlier stage gave it; else it takes its NameLoc, else its kind and ordinal.
std::vector<Layer> findLayers(Operation *root);

} // namespace mlir::qgraph

MLIR_DECLARE_EXPLICIT_TYPE_ID(mlir::qgraph::MatcherRegistry)

#endif // QGRAPH_LAYER_H
