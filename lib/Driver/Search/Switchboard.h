//===- Switchboard.h - A model whose layers switch schemes ------*- C++ -*-===//
//
// One compilation serves every mix of schemes: each layer is a chain of scf.if
// over its variants, chosen by an extra argument. Only a layer's own operands
// are rounded, and no algorithm but rescaling and clipping applies.
//
//===----------------------------------------------------------------------===//

#ifndef QGRAPH_LIB_DRIVER_SEARCH_SWITCHBOARD_H
#define QGRAPH_LIB_DRIVER_SEARCH_SWITCHBOARD_H

#include "Driver/Search/Judge.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

/// How one operand is rounded. A null spec leaves it float.
struct RoundedOperand {
  Attribute spec;
  SmallVector<int64_t> axes;
  DenseF32ArrayAttr range;
};

/// By layer name, for each operand but the bias.
using Roundings = llvm::StringMap<SmallVector<RoundedOperand, 2>>;

/// Adds what the annotations of `module` say, to the layers that do not just
/// copy. A weight that has lost its annotation keeps its entry.
void collectRoundings(ModuleOp module, Roundings &roundings);

struct Switch {
  /// Of the float module, which must outlive the switch.
  const Layer *layer;
  /// Level 0 is the layer as annotated. The level after the last is float.
  SmallVector<SmallVector<RoundedOperand, 2>> levels;
  /// Whether no rule of the recipe matches the layer.
  bool isFree;

  int32_t getFloatLevel() const { return int32_t(levels.size()); }
};

/// The switches of the layers that `roundings` names, outside loops and
/// branches, with level 0 alone.
std::vector<Switch> createSwitches(func::FuncOp function,
                                   ArrayRef<Layer> layers,
                                   const Roundings &roundings,
                                   ModuleOp annotated);

/// The level in which a scheme's specs replace those of level 0.
SmallVector<RoundedOperand, 2> widen(const Switch &base,
                                     const LayerConfig &config);

class Switchboard {
public:
  static FailureOr<Switchboard> compile(func::FuncOp function,
                                        ArrayRef<Switch> switches, int threads);

  /// Keeps up to `count` samples, with their float results.
  FailureOr<Judge> createJudge(const Sampling &sampling, size_t count);
  FailureOr<Verdict> measure(const Judge &judge, ArrayRef<int32_t> levels);
  /// The total error if only one layer is rounded.
  FailureOr<Verdict> probe(const Judge &judge, size_t index, int32_t level);

private:
  llvm::Expected<SmallVector<HostTensor>> run(ArrayRef<HostTensor> inputs,
                                              ArrayRef<int32_t> levels);

  func::FuncOp function;
  std::unique_ptr<Executable> executable;
  std::vector<int32_t> floatLevels;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_DRIVER_SEARCH_SWITCHBOARD_H
