//===- Kernels.h - What each instruction set provides -----------*- C++ -*-===//
//
// Files built for a wide instruction set include this header, so it holds only
// plain data: the linker could pick their copy of an inline function for all.
//
//===----------------------------------------------------------------------===//

#ifndef QRT_CPU_KERNELS_KERNELS_H
#define QRT_CPU_KERNELS_KERNELS_H

#include "CPU/Kernels/AttentionLayout.h"
#include "CPU/Kernels/PackedLayout.h"
#include "Common/Encoding.h"

namespace qrt::cpu {

/// A word is one vector lane: a float, an int32 sum, or the two or four
/// integers that one step of a dot product multiplies.
constexpr int64_t kWordBytes = 4;
constexpr int kMaxLanes = 16;
constexpr int kMaxTileRows = 6;
constexpr int kMaxTileColumns = 64;
/// The sums of a direct tile fit the registers of every instruction set.
constexpr int kDirectRows = 3, kDirectVectors = 4;

/// sums[r][c] += dot(word at rows[r] + offsets[s], weights[s][c]) over steps s.
/// A depthwise tile reads element c from that address instead.
struct Tile {
  const char *const *rows;
  /// Added to each of `rows`.
  int64_t rowShift;
  int rowCount;
  /// The width in vectors.
  int vectors;
  const int64_t *offsets;
  int64_t steps;
  const char *weights;
  char *sums;
  /// In bytes.
  int64_t sumStride;
  /// False: the sums start from zero.
  bool resume;
  /// Each step prefetches this address and advances it by `prefetchStride`.
  uintptr_t prefetch;
  int64_t prefetchStride;
};

/// A weight that has left its panel; see Gemm/Outliers.h.
struct OutlierWeight {
  uint16_t step;
  /// Its byte in the step, which is even.
  uint8_t place;
  int8_t value;
};

struct OutlierList {
  const OutlierWeight *weights;
  int64_t count;
};

/// Only AVX2 has outliers.
constexpr int kOutlierLanes = 8;

/// A block of rows with a row to a lane. Lines are padded to whole vectors.
struct TransposedRows {
  int64_t rows;
  /// A line of bytes for each even byte of the steps.
  char *inputs;
  int64_t inputStride;
  /// A line of int32 for each column of a panel, which is 0 between calls.
  char *sums;
  int64_t sumStride;
};

/// Up to kStreamedRows rows times kStreams / rowCount whole panels.
struct StreamedTile {
  const char *rows[kStreamedRows];
  int rowCount;
  const char *panels[kStreams];
  const int64_t *offsets;
  int64_t steps;
  /// [panel][row][column]
  char *sums;
};

/// sums = lhs * rhs, on operands where they lie. The strides of the lhs and the
/// sums count floats, and the sums are written in whole vectors.
struct DirectTile {
  const float *lhs;
  int64_t lhsStride;
  /// In any RowFormat. The scales of coded rows are left out.
  const char *rhs;
  /// In bytes.
  int64_t rhsStride;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  float *sums;
  int64_t sumStride;
};

/// Adds the int32 sums of a tile, which are contiguous, to int64 totals.
struct WideTile {
  char *sums;
  int64_t *totals;
  int rows;
  /// In elements; whole vectors.
  int64_t width;
  /// The sums count 2^shift times.
  int shift;
  /// By column. If present, the totals start from these.
  const int64_t *starts;
  /// True: float(total) replaces each sum, and the totals are not written.
  bool isLast;
};

/// Rows of an integer right matrix on their way into one panel, which gets
/// (q ^ flip) - zeroPoint.
struct MatrixPanel {
  const char *matrix;
  /// In bytes.
  int64_t rowStride;
  int64_t rows;
  int columns;
  Decoder decoder;
  char *interleaved;
  int64_t stepBytes;
  int64_t planeBytes;
  /// By column, in whole vectors: the stored values are added to these.
  int32_t *sums;
};

/// The columns of a right matrix, each contiguous and of whole words, on their
/// way into one panel.
struct WordPanel {
  const char *matrix;
  int64_t steps;
  int columns;
  /// Applied to each word.
  uint32_t flip;
  char *interleaved;
  int64_t stepBytes;
  /// If present, by column and in whole vectors: gets the sum of the bytes.
  int32_t *sums;
};

/// output[column][row] = input[row][column]. Strides count elements.
struct Transposition {
  const char *input;
  char *output;
  int64_t rows, columns;
  int64_t inputStride, outputStride;
};

/// A tile of sums on its way to the output. Null pointers mark absent terms.
/// The sums and the arrays by column are readable in whole vectors.
struct SumTile {
  const char *sums;
  /// In bytes.
  int64_t sumStride;
  int rows;
  int columns;
  /// By column. Present exactly if the sums are int32; the addition wraps.
  const int32_t *corrections;
  const float *multipliers;
  const float *bias;
  /// By row.
  const float *rowScales;
  const char *residual;
  char *output;
  /// In elements, for residual and output.
  int64_t stride;
};

/// Where the windows of one output row lie along the width.
struct PoolColumns {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t padBefore;
};

/// One row of a pooling's output.
struct PoolRow {
  /// The first of the windows' rows that is not padding.
  const char *input;
  int64_t rowCount;
  /// In bytes.
  int64_t rowStride;
  PoolColumns x;
  int64_t channels;
  qrt_dtype inputType;
  char *output;
  // Only averages use the rest.
  Decoder decoder;
  float divisor;
  qrt_dtype outputType;
  Encoder encoder;
};

constexpr int kMaxSlidingSize = 7;

/// One row of a depthwise convolution's output.
struct SlidingRow {
  /// Those outside [firstInside, endInside) stand for padding, but are
  /// readable.
  const char *rows[kMaxSlidingSize];
  int firstInside, endInside;
  PoolColumns x;
  int64_t channels;
  Decoder decoder;
  const char *weights;
  const int32_t *corrections;
  const float *multipliers;
  /// Only floats may have one.
  const float *bias;
  /// Of bytes, or of floats if the encoder is empty.
  char *output;
};

/// A tile of 4 x 4 outputs reads 6 x 6 pixels, and has as many points.
constexpr int kWinogradTile = 4, kWinogradSide = 6;
constexpr int kWinogradPoints = kWinogradSide * kWinogradSide;

/// Bytes become shorts: a vector of them gives one of the even channels, then
/// one of the odd. Strides are in bytes.
struct WinogradInput {
  const char *const *pixels;
  int64_t pixelBytes;
  /// Applied to each word; it makes bytes signed.
  uint32_t flip;
  char *output;
  int64_t pointStride;
};

/// Some steps of each tap of a panel. A step of bytes becomes two of shorts.
struct WinogradWeights {
  const char *interleaved;
  int64_t tapStride;
  int64_t steps;
  int64_t stepBytes;
  char *output;
  int64_t pointStride;
};

struct WinogradKernels {
  void (*input)(const WinogradInput &);
  void (*weights)(const WinogradWeights &);
  /// Turns a tile's products, [point][column], into 4 lines of 4 rows of sums.
  void (*output)(const char *products, int64_t stepBytes, char *sums,
                 int64_t lineBytes);
};

using TileKernel = void (*)(const Tile &);
using StreamKernel = void (*)(const StreamedTile &);
using InterleaveKernel = void (*)(const MatrixPanel &);
/// Turns quantized values into the activations of tiles: q ^ flip, widened.
using StageKernel = void (*)(const char *input, char *output, int64_t count,
                             int32_t flip);

using FinishingKernel = void (*)(const Tile &, const Epilogue &,
                                 const SumTile &);

struct Kernels {
  int lanes;
  int tileRows;
  int tileVectors;
  /// Integer tiles multiply u8 by i8 if this is 1, and i16 by i16 if it is 2.
  /// Their values have 8 bits either way; those of short tiles have 16.
  int integerBytes;

  TileKernel gemmInteger;
  TileKernel gemmShort;
  TileKernel gemmFloat;
  /// If present, multiplies bytes with an instruction that can saturate. It is
  /// exact on weights whose outliers are split off; see Gemm/Outliers.h.
  TileKernel gemmSaturating;
  /// Fills `inputs` from a tile whose steps are contiguous in runs.
  void (*transposeRows)(const Tile &, int64_t runSteps, const TransposedRows &);
  /// Sets a tile's sums, in whole vectors of rows, to the outliers' products.
  void (*multiplyOutliers)(const TransposedRows &, OutlierList, const Tile &);
  /// If present, these do the same four products on few rows.
  StreamKernel streamInteger, streamShort, streamFloat, streamSaturating;
  /// If present, these do a product and `finish` on tiles of `tileRows` rows,
  /// or of one less, for an epilogue that Gemm::finishesSimply accepts.
  FinishingKernel gemmAndFinish, gemmSaturatingAndFinish;
  void (*sliding)(const SlidingRow &, const Encoder &);
  /// The first is empty where products of shorts are too slow.
  WinogradKernels winogradInteger, winogradFloat;
  TileKernel depthwiseInteger;
  TileKernel depthwiseShort;
  TileKernel depthwiseFloat;
  /// Sets the int32 sums of each row of a tile to that row's entry of `starts`.
  void (*startSums)(const Tile &, const int32_t *starts);
  void (*addToTotals)(const WideTile &);
  void (*finish)(const Epilogue &, const SumTile &);

  /// The rhs is [depth][column], or [column][depth] if transposed.
  void (*direct[kRowFormats])(const DirectTile &);
  void (*directTransposed[kRowFormats])(const DirectTile &);
  AttentionKernels attention;

  void (*fusedInteger)(const PackedTile &);
  void (*fusedFloat)(const PackedTile &);
  /// If present, these multiply many rows of bytes faster than `fusedInteger`.
  /// The first writes `count` segments from `first` on as the second's weights.
  void (*unpackBytes)(const PackedPanel &, int64_t first, int64_t count,
                      char *weights);
  void (*multiplyUnpacked)(const UnpackedTile &);
  /// Writes a segment as the weights of a float tile, padded to whole quads.
  void (*unpack)(const PackedPanel &, const PackedSegment &, char *weights);

  StageKernel stageBytes;
  StageKernel stageBytesAsShorts;
  StageKernel stageShorts;
  void (*transposeWords)(const WordPanel &);
  /// For elements of 1, 2 and 4 bytes.
  void (*transpose[3])(const Transposition &);
  InterleaveKernel interleaveBytes;
  InterleaveKernel interleaveBytesAsShorts;
  InterleaveKernel interleaveShorts;
  /// If present, `gemmInteger` reads steps in pairs, and this rearranges a
  /// panel for it. A tile then starts at an even step, and ends at one
  /// or at the panel's end.
  void (*pairSteps)(char *panel, int64_t steps, int64_t stepBytes);
  /// sums[r] = factor * sum(byte ^ flip) over row r; wraps.
  void (*sumRows)(const char *input, int32_t *sums, int64_t rows, int64_t width,
                  int32_t flip, int32_t factor);

  void (*maxPool)(const PoolRow &);
  void (*averagePool)(const PoolRow &);
  void (*quantize)(const float *input, char *output, int64_t count, Encoder);
  void (*dequantize)(const char *input, float *output, int64_t count, Decoder);
  /// Gives each row a scale. It reads the rows twice, so they should be few.
  void (*quantizeRows)(const float *input, int64_t rows, int64_t size,
                       char *output, int64_t stride, float *scales);
  void (*lookup)(const char *input, char *output, int64_t count,
                 const char *table);
};

extern const Kernels kAvx512VnniKernels;
extern const Kernels kAvxVnniKernels;
extern const Kernels kAvx2Kernels;
extern const Kernels kNeonI8mmKernels;
extern const Kernels kNeonDotKernels;
extern const Kernels kPortableKernels;

} // namespace qrt::cpu

#endif // QRT_CPU_KERNELS_KERNELS_H
