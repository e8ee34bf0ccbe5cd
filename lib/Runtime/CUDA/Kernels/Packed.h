//===- Packed.h - Packed matrices on the device -----------------*- C++ -*-===//
//
// The stored columns are staged in chunks of 32, each group padded to whole
// chunks. Four chunks are a step. The rows, here called channels, are cut into
// panels of 128, which hold their steps one after the other.
//
// A chunk may start with a header: the panel's scales in their given type, then
// its zero points if there are any. The first chunk of each group and of each
// step has one, so that a step can be used alone.
//
// Then come `bits` words for each of 128 threads. Thread t has the channels
// from t / 4 * 4 and the columns from t % 4 * 8, which is what it feeds to
// mma.m16n8k16. Pair 4 * i + c holds columns 2 * i and 2 * i + 1 of channel c.
// The low halves of the words are a stream of the pairs' first codes, and the
// high halves of their second ones, so that one mask extracts both.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_PACKED_H
#define QRT_CUDA_KERNELS_PACKED_H

#include "CUDA/Kernels/Finish.h"

namespace qrt::cuda {

struct ExpertLoad;
struct ExpertTile;

constexpr int kPanelChannels = 128;
constexpr int kPanelThreads = 128;
constexpr int kChunkColumns = 32;
constexpr int kStepChunks = 4;
constexpr int kStepColumns = kStepChunks * kChunkColumns;
/// The size of a chunk's codes, divided by their width.
constexpr int kBytesPerBit = kPanelChannels * kChunkColumns / 8;
/// Headers and codes are multiples of this.
constexpr int kOffsetUnit = 128;

// The fields of a chunk's format, which is 0 past the last chunk.
constexpr uint32_t kFormatBits = 0x0f;
constexpr uint32_t kHasHeader = 0x10;
constexpr uint32_t kEndsGroup = 0x20;

struct alignas(8) PackedStep {
  /// From the start of the panel, in kOffsetUnit.
  uint32_t offset;
  /// A byte for each chunk, lowest first.
  uint32_t formats;
};

struct PackedMatrix {
  const char *panels;
  int64_t panelBytes;
  /// One more than `stepCount`: the last holds the end of the panel.
  const PackedStep *steps;
  /// The input column at each staged position, or -1. Null for the identity.
  const int32_t *columns;
  int32_t channels, depth, stagedDepth, stepCount;
  qrt_dtype scaleType;
  int32_t scaleBytes, headerBytes, largestStepBytes;
  bool hasZeroPoints;
  /// The width of the codes if each step is whole and in one group, and all
  /// groups are equally wide. Otherwise 0.
  int32_t uniformBits;
};

/// Where a chunk lies in the portable layout.
struct ChunkSource {
  /// In bytes from the start of a row.
  int64_t offset;
  int32_t group, size;
};

/// The arguments of qrt_cuda_packed_prepare, on the device.
struct RepackJob {
  PackedMatrix matrix;
  const ChunkSource *chunks;
  const uint8_t *codes, *zeroPoints;
  const void *scales;
  int64_t rowBytes, groups;
  /// By channel: a power of two that brings its weights into the range of f16.
  float *channelScales;
};

/// Writes the matrix's panels and the channel scales.
qrt_status repack(Context &context, const RepackJob &job);

/// Writes the rows `indices` of W, or the first `count` if they are null.
qrt_status readRows(Context &context, const PackedMatrix &matrix,
                    const int64_t *indices, int64_t count, float *output);

/// Writes `panels` of W / channel scale as f16 [channel][staged position].
qrt_status unpackPanels(Context &context, const PackedMatrix &matrix,
                        const float *channelScales, Range panels, void *output);

/// Rows of activations on their way to f16 [rows][stride], in staged order.
struct InputJob {
  PackedMatrix matrix;
  const void *input;
  qrt_dtype dtype;
  int64_t rows;
  void *staged;
  int64_t stride;
  /// For f32 and bf16 only. Each row is divided by a power of two that brings
  /// it into the range of f16, and this gets that number.
  float *rowScales;
  // Optional, from a Routing: a row takes its expert's matrix, and its slot.
  const int64_t *choices = nullptr;
  const ExpertLoad *loads = nullptr;
  const int32_t *slots = nullptr;
};

inline bool needsRangeScales(qrt_dtype dtype) {
  return dtype == QRT_F32 || dtype == QRT_BF16;
}

qrt_status stageInput(Context &context, const InputJob &job);

/// The product of staged rows and a matrix, as f32 partial sums
/// [splits][rows][channels of all panels].
struct FusedJob {
  PackedMatrix matrix;
  const void *input;
  int64_t inputStride;
  int64_t rows;
  /// Whether the rows hold integers, whose sums are exact in each group.
  bool isInteger;
  float *sums;
  /// Optional. Each tile then brings its rows and its matrix, and `matrix` only
  /// bounds their sizes.
  const ExpertTile *tiles;
  // Set by planFused.
  int32_t matrices, blockRows, splits;
};

/// The most tiles that `rows` can need when `matrices` share them.
inline int64_t countTiles(int64_t rows, int64_t matrices, int64_t tileRows) {
  int64_t begun = std::min(rows, matrices);
  return begun + (rows - begun) / tileRows;
}

/// Tells `finishing` where the sums of `job` are.
inline void describeSums(const FusedJob &job, FinishJob &finishing) {
  finishing.sums = job.sums;
  finishing.sumRowStride = roundUp(job.matrix.channels, kPanelChannels);
  finishing.parts = job.splits;
  finishing.partStride = job.rows * finishing.sumRowStride;
}

qrt_status planFused(Context &context, int64_t matrices, FusedJob &job);
qrt_status multiplyFused(Context &context, const FusedJob &job);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_PACKED_H
