//===- PackedLayer.h - A matrix of low-bit weights --------------*- C++ -*-===//

#ifndef QRT_CPU_PACKED_PACKEDLAYER_H
#define QRT_CPU_PACKED_PACKEDLAYER_H

#include "CPU/Gemm/Layer.h"
#include "Common/PackedChecks.h"

namespace qrt::cpu {

/// Its layout is that of the dense float matrix, which has the same panels.
struct PackedLayer : Layer {
  qrt_status prepare(Context &context, const PackedSource &source);
  qrt_status runPacked(Context &context, const LayerCall &call) const;
  /// Gives these rows of the weights. Null `indices` stand for all of them.
  qrt_status readRows(Context &context, const int64_t *indices,
                      const qrt_tensor &output) const;

  PackedPanel panel(int64_t index) const {
    return {panels.data() + index * panelBytes, segments.data<PackedSegment>(),
            segmentCount, scaleType, hasZeroPoints};
  }
  const PackedSegment &segment(int64_t index) const {
    return segments.data<PackedSegment>()[index];
  }
  /// The size of a word for each channel of a panel.
  int64_t stepBytes() const { return layout.panelWidth() * kWordBytes; }
  /// The room for any segment of a panel as floats.
  int64_t unpackedBytes() const { return kMaxSegmentCodes * stepBytes(); }

  /// As Kernels/PackedLayout.h describes.
  Buffer panels;
  Buffer segments;
  /// Never reserved for the identity.
  Buffer permutation;
  int64_t segmentCount = 0;
  int64_t panelBytes = 0;
  /// The elements of a staged row of input.
  int64_t stagedLength = 0;
  qrt_dtype scaleType = QRT_F32;
  bool hasZeroPoints = false;
  /// Whether Kernels::unpackBytes exists, and takes every segment.
  bool unpacksToBytes = false;
};

/// Enough workspace for runPackedGemm on up to `rows` rows and `threads`
/// threads.
int64_t packedGemmBytes(const PackedLayer &layer, bool isInteger, int64_t rows,
                        int threads);

/// Computes `gemm` with the weights of `layer`. Of its own weights only the
/// bias counts, which needs no padding.
qrt_status runPackedGemm(Context &context, const PackedLayer &layer,
                         const Gemm &gemm);

} // namespace qrt::cpu

#endif // QRT_CPU_PACKED_PACKEDLAYER_H
