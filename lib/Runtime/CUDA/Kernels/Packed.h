//===- Packed.h - Packed matrices on the device -----------------*- C++ -*-===//
//
// The stored columns are staged in chunks of 32, each group padded to whole
// chunks. Four chunks are a step. The rows, here called channels, are cut into
// panels of 128, which hold their steps one after the other.
//
// A step starts with 1, 2 or 4 headers, each for an equal share of its chunks:
// the panel's scales over their channel scales as f16, then its zero points if
// there are any. The codes follow, all as wide as the step's widest group's,
// and zeros fill up the last step. Unless those f16 are the given scales, the
// step ends with each header's scales in their given type.
//
// A chunk has `bits` words for each of 128 threads. Thread t has the channels
// from t / 4 * 4, and what it feeds to mma or wgmma of their columns: pair
// 4 * i + c is columns 8 * i + 2 * (t % 4) and the next, of channel c. The low
// halves of the words are a stream of the pairs' first codes, and the high
// halves of their second ones, so that one mask extracts both.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CUDA_KERNELS_PACKED_H
#define QRT_CUDA_KERNELS_PACKED_H

#include "CUDA/Kernels/Finish.h"

/// For a function that the host and kernels both call.
#ifdef __CUDACC__
#define QRT_SHARED __host__ __device__ inline
#else
#define QRT_SHARED inline
#endif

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
constexpr int kHalfScalesBytes = kPanelChannels * sizeof(uint16_t);
/// Scales below 2^(kScaleExponent + 1) keep 255 times as much inside f16.
constexpr int kScaleExponent = 6;
/// Headers and codes are multiples of this.
constexpr int kOffsetUnit = 128;

struct alignas(8) PackedStep {
  /// From the start of the panel, in kOffsetUnit.
  uint32_t offset;
  uint8_t bits, headers;
  /// Bit c tells whether chunk c is the last of its group.
  uint8_t groupEnds;
  /// At least so many steps from here on have this width and these headers.
  uint8_t run;
};

struct PackedMatrix {
  const char *panels;
  int64_t panelBytes;
  const PackedStep *steps;
  /// The input column at each staged position, or -1. Null if the columns keep
  /// their places.
  const int32_t *columns;
  /// By channel: a power of two that brings its weights into the range of f16.
  const float *channelScales;
  int32_t channels, depth, stagedDepth, stepCount;
  qrt_dtype scaleType;
  /// `givenBytes` are a header's scales at the end of its step, or 0.
  int32_t scaleBytes, headerBytes, givenBytes;
  /// With and without the given scales.
  int32_t largestStepBytes, largestRoundedBytes;
  bool hasZeroPoints;
  /// The width and the headers of every step, or 0 if steps differ in them.
  uint8_t uniformBits, uniformHeaders;
};

/// Those of its headers and codes, which give the weights rounded to f16.
QRT_SHARED int roundedBytesOf(const PackedMatrix &matrix, PackedStep step) {
  return step.headers * matrix.headerBytes +
         step.bits * kStepChunks * kBytesPerBit;
}

QRT_SHARED int bytesOf(const PackedMatrix &matrix, PackedStep step) {
  return roundedBytesOf(matrix, step) + step.headers * matrix.givenBytes;
}

/// Where a chunk lies in the portable layout.
struct ChunkSource {
  /// In bytes from the start of a row.
  int64_t offset;
  int32_t group, size, bits;
};

/// The arguments of qrt_cuda_packed_prepare, on the device.
struct RepackJob {
  PackedMatrix matrix;
  /// Four for each step.
  const ChunkSource *chunks;
  const uint8_t *codes, *zeroPoints;
  const void *scales;
  int64_t rowBytes, groups;
};

/// Writes the matrix's panels and the channel scales.
qrt_status repack(Context &context, const RepackJob &job);

/// Writes the rows `indices` of W, or the first `count` if they are null.
qrt_status readRows(Context &context, const PackedMatrix &matrix,
                    const int64_t *indices, int64_t count, float *output);

/// Writes `panels` of W / channel scale as f16 [channel][staged position].
qrt_status unpackPanels(Context &context, const PackedMatrix &matrix,
                        Range panels, void *output);

/// Rows of activations on their way to f16 [rows][stride], in staged order and
/// filled up with zeros.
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

/// f16 [count][stride] in staged order. Both its address and its stride are
/// multiples of 16 bytes, and columns past the stride count as zeros.
struct PackedRows {
  const void *data;
  int64_t count, stride;
  /// Optional. Each tile then brings its rows and its matrix, and the product's
  /// matrix only bounds their sizes.
  const ExpertTile *tiles = nullptr;
};

/// The product of rows and a matrix, as f32 partial sums
/// [splits][rows][channels of all panels].
struct FusedJob {
  PackedMatrix matrix;
  PackedRows rows;
  /// Whether the rows hold integers, whose sums are exact in each group.
  bool isInteger;
  float *sums;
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
  finishing.partStride = job.rows.count * finishing.sumRowStride;
}

qrt_status planFused(Context &context, int64_t matrices, FusedJob &job);
qrt_status multiplyFused(Context &context, const FusedJob &job);

/// Whether the fused kernel would leave most of the device idle.
bool isWorthSplitting(const Context &context, const PackedMatrix &matrix,
                      int64_t rows);
/// The finished product of a few integer rows, which is split along K.
qrt_status multiplySplit(Context &context, const PackedMatrix &matrix,
                         const PackedRows &rows, const Finishing &finishing);

} // namespace qrt::cuda

#endif // QRT_CUDA_KERNELS_PACKED_H
