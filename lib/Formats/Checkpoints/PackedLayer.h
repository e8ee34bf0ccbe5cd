//===- PackedLayer.h - What the readers of packed formats share -*- C++ -*-===//

#ifndef QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H
#define QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H

#include "Formats/Checkpoints/Checkpoint.h"
#include "Formats/Checkpoints/QuantizationConfig.h"

namespace mlir::qgraph {

/// The tensors of one layer, by the last component of their names. Every error
/// names a tensor and its file.
struct PackedLayer {
  Checkpoint &checkpoint;
  const QuantizationConfig &config;
  std::vector<std::string> &warnings;
  const CheckpointTensor &codes;
  /// "layer."
  StringRef prefix;
  /// The expected N and K; negative if any will do.
  int64_t rows, columns;

  CheckpointTensor *find(StringRef name) const;
  llvm::Error fail(StringRef name, const Twine &message) const;
  llvm::Error failConfig(const Twine &message) const;
  void warn(StringRef name, const Twine &message);

  llvm::Expected<ArrayLayout> getLayout(StringRef name, size_t rank) const;
  /// Gives the extents that are still open their stored values.
  llvm::Error completeShape(int64_t storedRows, int64_t storedColumns);

  /// In all of these, a negative extent of `shape` matches any.
  llvm::Expected<HostTensor> read(StringRef name, qrt_dtype dtype,
                                  ArrayRef<int64_t> shape);
  /// Finite floats, in their stored type.
  llvm::Expected<HostTensor> readScales(StringRef name,
                                        ArrayRef<int64_t> shape);
  /// The static scale of the layer's input, as a scalar or one element.
  llvm::Expected<float> readInputScale();
  /// A vector of any integer type.
  llvm::Expected<std::vector<int32_t>> readIndices(StringRef name,
                                                   int64_t size);

  /// The shape of a tensor that should hold one element.
  SmallVector<int64_t> getUnitShape(StringRef name) const;

private:
  llvm::Expected<StoredArray> open(StringRef name) const;
  llvm::Expected<HostTensor> readAs(StringRef name, ArrayRef<int64_t> shape,
                                    ArrayRef<qrt_dtype> storedTypes,
                                    qrt_dtype dtype = QRT_NONE);
  std::string describe(StringRef name) const;
};

/// The IR takes no other scale in a conversion.
bool hasNormalReciprocal(float scale);

llvm::Expected<PackedMatrix> readExl2(PackedLayer &layer);
llvm::Expected<PackedMatrix> readGptq(PackedLayer &layer);
/// Version 1 stores each zero point less one.
llvm::Expected<PackedMatrix> readGptqVersion(PackedLayer &layer,
                                             bool isOffByOne);
llvm::Expected<PackedMatrix> readAutoRound(PackedLayer &layer);
llvm::Expected<PackedMatrix> readAwq(PackedLayer &layer);
llvm::Expected<PackedMatrix> readCompressedTensors(PackedLayer &layer);

} // namespace mlir::qgraph

#endif // QGRAPH_LIB_FORMATS_CHECKPOINTS_PACKEDLAYER_H
