//===- PackedBinder.h - Binding weights that are quantized ------*- C++ -*-===//

#ifndef QGRAPH_LIB_IMPORT_WEIGHTS_PACKEDBINDER_H
#define QGRAPH_LIB_IMPORT_WEIGHTS_PACKEDBINDER_H

#include "Formats/Checkpoints/WeightSource.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "qgraph/Layer.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

/// A bias that is stored as int32, in units of `inputScale * scales[n]`.
Value createIntegerBias(OpBuilder &builder, Location loc,
                        ArrayRef<int64_t> shape,
                        const std::vector<int32_t> &values, float inputScale,
                        std::vector<float> scales, const Twine &name);

/// Binds quantized weights in two phases. PackedBinder.cpp builds the ops of
/// each weight. Once stage 0 has made layers of their readers,
/// CompleteLayers.cpp gives those what else the checkpoint says of them: the
/// quantization of their inputs, and a bias that the graph lacks.
class PackedBinder {
public:
  PackedBinder(ModuleOp module, Checkpoint &checkpoint)
      : module(module), checkpoint(checkpoint) {}

  /// The ops that give a packed weight, or the bias of a W8A8 layer.
  llvm::Expected<Value> read(OpBuilder &builder, const WeightSource &source,
                             RankedTensorType type);

  /// Call this once all arguments have been read. For each packed weight among
  /// `multiplied`, it reads the bias that no argument has taken, if any.
  void takeUnboundBiases(const DenseSet<const WeightSource *> &multiplied);

  /// Whether the checkpoint adds anything to a layer.
  bool needsLayers() const { return hasMarks; }
  /// Call this once copies of the ops are in the module, and stage 0 has run.
  LogicalResult completeLayers();

private:
  static constexpr StringLiteral kReadWeightAttr = "read_weight";

  struct ReadWeight {
    const WeightSource *source;
    /// Holds its ops, outside the IR.
    Block *block;
    InputQuantization input;
    /// ModelSlim's `quant_bias`, as in PackedMatrix.
    std::vector<int32_t> bias;
    /// A float bias that is stored beside it, and that no argument names.
    std::vector<float> unboundBias = {};
  };

  /// For a ModelSlim checkpoint, which names the scheme of each weight.
  llvm::Error checkQuantType(const WeightSource &weight) const;
  /// Tags the ops of `weights[index]` with that index, which survives stage 0.
  void mark(size_t index);
  llvm::Expected<Value> readBias(OpBuilder &builder, const WeightSource &bias,
                                 RankedTensorType type);
  llvm::Expected<std::vector<PackedMatrix>>
  readParts(const WeightSource &weight, MutableArrayRef<int64_t> shape);
  LogicalResult addIntegerBias(const Layer &layer,
                               const ReadWeight &weight) const;
  static LogicalResult addUnboundBias(const Layer &layer,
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
