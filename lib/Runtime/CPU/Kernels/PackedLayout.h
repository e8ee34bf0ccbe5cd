//===- PackedLayout.h - Low-bit weights as kernels read them ----*- C++ -*-===//
//
// The output channels are cut into panels as wide as a tile, one channel to a
// lane. A panel holds for each group its scales, its zero points if there are
// any, and its codes as [step][channel] words.
//
// A quad is four consecutive codes of a channel. Byte j of the channel's words
// is a stream of bits, lowest first, with code j of each quad. A shift and a
// mask thus give a quad as four bytes, and eight quads fill `bits` words.
//
// Like Kernels.h, this header holds only plain data.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_PACKEDLAYOUT_H
#define QRT_CPU_KERNELS_PACKEDLAYOUT_H

#include "qrt/qrt.h"

namespace qrt::cpu {

constexpr int kQuadCodes = 4;
constexpr int kBlockQuads = 8;
constexpr int kBlockCodes = kBlockQuads * kQuadCodes;
constexpr int kMaxCodeBits = 8;
/// Longer groups are cut, so that a segment's sums fit int32 and its unpacked
/// weights fit the cache.
constexpr int kMaxSegmentCodes = 256;
/// Groups of this width and of whole blocks get kernels of their own.
constexpr int kUsualBits = 4;
/// Fused kernels multiply either one row or this many.
constexpr int kFusedRows = 4;
/// So few rows wait for memory, which serves several streams faster than one.
constexpr int kStreamedRows = 2, kStreams = 4;
/// A packed panel with a wider step reads as many lines at once as several
/// narrow ones, and is fastest as the only stream.
constexpr int kWidestStreamedStep = 64;

/// A group or a part of one; the same in every panel.
struct PackedSegment {
  /// In bytes from the start of the panel. The zero points follow the scales.
  int64_t scales;
  int64_t codes;
  /// Its first element in a staged row, which pads segments to whole quads.
  int64_t staged;
  /// Its first stored position.
  int32_t position;
  /// If it is a whole group of kUsualBits and whole blocks, how many such
  /// groups of its size start here in a row. Otherwise 0.
  int32_t repeats;
  int16_t size;
  uint8_t bits;
  bool startsGroup : 1;
  bool endsGroup : 1;
};

struct PackedPanel {
  const char *data;
  const PackedSegment *segments;
  int64_t segmentCount;
  qrt_dtype scaleType;
  bool hasZeroPoints;
};

/// Staged rows of input times panels that lie `panelBytes` apart.
struct PackedTile {
  PackedPanel panel;
  /// Up to kStreams for one row, and otherwise 1.
  int panelCount;
  int64_t panelBytes;
  const char *input;
  /// Beside integer input, each row has sum(q) of each segment as int32.
  const char *inputSums;
  /// In bytes, for both.
  int64_t inputStride;
  /// 1 or kFusedRows.
  int rowCount;
  /// The products are added to these floats, [panel][kFusedRows][channel].
  char *sums;
};

/// Rows of x + 128 times groups that are unpacked to signed bytes. A group has
/// a step of f32 scales, and for each block a step of starts and one for each
/// quad.
struct UnpackedTile {
  const char *input;
  /// In bytes.
  int64_t inputStride;
  int rowCount;
  const char *weights;
  int64_t groups, blocksPerGroup;
  /// The products are added to these floats, [row][channel].
  char *sums;
};

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_PACKEDLAYOUT_H
