//===- PackedLayer.h - What the readers of packed formats share -*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H

#include "Formats/Checkpoints/Checkpoint.h"
#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

/// Reads the tensors of one layer, by the last component of their names.
///
/// Like llvm::DataExtractor::Cursor, it keeps the first failure, and every read
/// after that gives an empty result. So a reader asks for all that it needs,
/// and tests `hasFailed` once before it decodes or allocates anything.
struct PackedLayer {
  Checkpoint &checkpoint;
  const QuantizationConfig &config;
  std::vector<std::string> &warnings;
  const CheckpointTensor &codes;
  /// "layer."
  StringRef prefix;
  /// The expected N and K; negative if any will do.
  int64_t rows, columns;
  /// The message of the first failure, which names a tensor and its file.
  std::string problem = {};

  bool hasFailed() const { return !problem.empty(); }
  void fail(StringRef name, const Twine &message);
  void failConfig(const Twine &message);
  void warn(StringRef name, const Twine &message);

  /// These two are for optional tensors, and record no failure.
  CheckpointTensor *find(StringRef name) const;
  std::optional<ArrayLayout> findLayout(StringRef name, size_t rank) const;

  /// All extents are 0 after a failure.
  SmallVector<int64_t> getShape(StringRef name, size_t rank);
  /// The shape of a tensor that should hold one element.
  SmallVector<int64_t> getUnitShape(StringRef name);
  /// Sets `rows` and `columns` to the stored extents where they are negative.
  void completeShape(int64_t storedRows, int64_t storedColumns);

  /// Reads a tensor of one of `storedTypes`, and converts it to `dtype` if that
  /// is given. Here and below, a negative extent of `shape` matches any.
  HostTensor read(StringRef name, ArrayRef<qrt_dtype> storedTypes,
                  ArrayRef<int64_t> shape, qrt_dtype dtype = QRT_NONE);
  /// Finite floats, in their stored type.
  HostTensor readScales(StringRef name, ArrayRef<int64_t> shape);
  /// The static scale of the layer's input, as a scalar or one element.
  float readInputScale();
  /// A vector of any integer type.
  std::vector<int32_t> readIndices(StringRef name, int64_t size);
  /// Fails unless each index, which was read from `name`, is that of a group.
  void checkGroups(StringRef name, const ColumnGroups &groups);

  /// GPTQModel's `dynamic` or auto-round's `extra_config`, which give some
  /// layers settings of their own; null if the config has neither. They select
  /// layers by Python's regular expressions, but shapes tell as much.
  const llvm::json::Object *getOverrides() const;
  /// The groups of a layer whose shape is complete, and whose scales have
  /// `numGroups` rows. `usualSize` is the group size of the whole model.
  ColumnGroups findEqualGroups(int64_t usualSize, int64_t numGroups);

private:
  void setProblem(const Twine &message);
  std::optional<StoredArray> open(StringRef name);
  std::string describe(StringRef name) const;
};

/// The IR takes no other scale in a conversion.
bool hasNormalReciprocal(float scale);

// The result of a reader means nothing if the layer has failed.

PackedMatrix readExl2(PackedLayer &layer);
PackedMatrix readGptq(PackedLayer &layer);
/// Version 1 stores each zero point less one.
PackedMatrix readGptqVersion(PackedLayer &layer, bool isOffByOne);
PackedMatrix readAutoRound(PackedLayer &layer);
PackedMatrix readAwq(PackedLayer &layer);
PackedMatrix readCompressedTensors(PackedLayer &layer);

/// The quant types, beside FLOAT, whose tensors `readModelSlim` knows.
constexpr llvm::StringLiteral kModelSlimTypes[] = {
    "W8A8", "W8A8_DYNAMIC", "W8A16", "W4A16", "W4A8_DYNAMIC"};

/// What the description says of the tensor, in upper case.
llvm::Expected<std::string> getQuantType(const QuantizationConfig &description,
                                         StringRef tensor);

PackedMatrix readModelSlim(PackedLayer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H
