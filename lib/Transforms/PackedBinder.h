//===- PackedBinder.h - Binding weights that are quantized ------*- C++ -*-===//

#ifndef QGRAPH_LIB_TRANSFORMS_PACKEDBINDER_H
#define QGRAPH_LIB_TRANSFORMS_PACKEDBINDER_H

#include "Formats/WeightSource.h"
#include "Transforms/Transforms.h"
#include "qgraph/Scheme.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::qgraph {

/// Where a checkpoint names the scheme of each weight, that scheme decides
/// the ops of the weight, and how its layers round their inputs.
class PackedBinder {
public:
  PackedBinder(ModuleOp module, Checkpoint &checkpoint)
      : module(module), checkpoint(checkpoint) {}

  /// The ops that give a packed weight, or the bias of a W8A8 layer.
  llvm::Expected<Value> read(OpBuilder &builder, const WeightSource &source,
                             RankedTensorType type);

  /// For when copies of those ops are in the module. Runs stage 0 first, unless
  /// there is nothing to round.
  LogicalResult roundInputs(PipelineRunner runPipeline);

private:
  /// A weight whose layers round their inputs.
  struct RoundedWeight {
    const WeightSource *source;
    std::string quantType;
    float inputScale;
    int32_t inputZeroPoint;
    std::vector<int32_t> bias;
  };

  /// Empty if the checkpoint names none.
  llvm::Expected<std::string> findQuantType(const WeightSource &weight) const;
  /// Empty if there is no such scheme.
  LayerConfig getConfig(StringRef quantType, StringRef kind) const;
  llvm::Expected<Value> readBias(OpBuilder &builder, const WeightSource &bias,
                                 RankedTensorType type);
  llvm::Expected<std::vector<PackedMatrix>>
  readParts(const WeightSource &weight, MutableArrayRef<int64_t> shape);
  LogicalResult setBias(const Layer &layer, const RoundedWeight &weight) const;

  ModuleOp module;
  Checkpoint &checkpoint;
  std::vector<RoundedWeight> rounded;
  /// The stored weights whose bias an argument has taken.
  llvm::StringSet<> biased;
};

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_TRANSFORMS_PACKEDBINDER_H
