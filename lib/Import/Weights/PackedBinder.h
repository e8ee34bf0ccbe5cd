//===- PackedBinder.h - Binding weights that are quantized ------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_WEIGHTS_PACKEDBINDER_H
#define QGRAPH_LIB_IMPORT_WEIGHTS_PACKEDBINDER_H

#include "Formats/Checkpoints/WeightSource.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Scheme.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

/// Builds packed weights, and gives their layers what else the checkpoint says
/// of them: the rounding of their inputs, and a bias that the graph lacks.
class PackedBinder {
public:
  PackedBinder(ModuleOp module, Checkpoint &checkpoint)
      : module(module), checkpoint(checkpoint) {}

  /// The ops that give a packed weight, or the bias of a W8A8 layer.
  llvm::Expected<Value> read(OpBuilder &builder, const WeightSource &source,
                             RankedTensorType type);

  /// For when all arguments have been read. Reads the bias of each of the
  /// `multiplied` weights that is packed, if none of them has taken it.
  void takeSpareBiases(const DenseSet<const WeightSource *> &multiplied);

  /// Whether the checkpoint adds anything to a layer.
  bool needsLayers() const { return hasMarks; }
  /// For when copies of those ops are in the module, and stage 0 has run.
  LogicalResult completeLayers();

private:
  struct ReadWeight {
    const WeightSource *source;
    /// Holds its ops, outside the IR.
    Block *block;
    InputRounding rounding;
    float inputScale;
    int32_t inputZeroPoint;
    std::vector<int32_t> bias;
    std::vector<float> spareBias;
  };

  /// For a ModelSlim checkpoint, which names the scheme of each weight.
  llvm::Error checkQuantType(const WeightSource &weight) const;
  /// Makes the weight's ops lead back to it after stage 0.
  void mark(size_t index);
  llvm::Expected<Value> readBias(OpBuilder &builder, const WeightSource &bias,
                                 RankedTensorType type);
  llvm::Expected<std::vector<PackedMatrix>>
  readParts(const WeightSource &weight, MutableArrayRef<int64_t> shape);
  LogicalResult setBias(const Layer &layer, const ReadWeight &weight) const;
  static LogicalResult addSpareBias(const Layer &layer,
                                    const ReadWeight &weight);

  ModuleOp module;
  Checkpoint &checkpoint;
  std::vector<ReadWeight> weights;
  bool hasMarks = false;
  /// The stored weights whose bias an argument has taken.
  llvm::StringSet<> biased;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_IMPORT_WEIGHTS_PACKEDBINDER_H
