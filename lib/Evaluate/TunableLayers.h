//===- TunableLayers.h - The precisions that a layer may take ---*- C++ -*-===//

#ifndef QGRAPH_LIB_EVALUATE_TUNABLELAYERS_H
#define QGRAPH_LIB_EVALUATE_TUNABLELAYERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

/// How one operand is rounded. A null spec leaves it float.
struct RoundedOperand {
  Attribute spec;
  SmallVector<int64_t> axes;
  DenseF32ArrayAttr range;
};

/// For each operand but the bias.
using RoundedOperands = SmallVector<RoundedOperand, 2>;

struct RoundedLayer {
  RoundedOperands operands;
  /// Empty if the user has chosen it.
  std::string scheme;
};

/// By layer name.
using Roundings = llvm::StringMap<RoundedLayer>;

/// Adds what the annotations of `module` say, for the layers that are more than
/// views. A weight that has lost its annotation keeps its entry.
void collectRoundings(ModuleOp module, Roundings &roundings);

/// A layer that is widened to 16 bits spends one on inputs beyond those seen.
DenseF32ArrayAttr withHeadroom(DenseF32ArrayAttr range, Attribute spec);

/// A rounded layer whose precision a search may raise. Each precision that it
/// can take is a level.
struct TunableLayer {
  /// It lies in the float module, which must outlive this object.
  const Layer *layer;
  /// Level 0 is the layer as annotated. The level after the last is float.
  SmallVector<RoundedOperands> levels;
  /// That of level 0, as in RoundedLayer.
  std::string scheme;

  /// Whether it follows the default scheme, and not a rule of the user.
  bool isFree() const { return !scheme.empty(); }
  int32_t getFloatLevel() const { return int32_t(levels.size()); }
  /// Adds the level in which a scheme's specs replace those of level 0.
  void addLevel(const LayerConfig &config);
};

/// The rounded layers of `function`, each with its level 0.
std::vector<TunableLayer> findTunableLayers(func::FuncOp function,
                                            ArrayRef<Layer> layers,
                                            const Roundings &roundings);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_EVALUATE_TUNABLELAYERS_H
