//===- PackedGemm.cpp - Products with a packed matrix ---------------------===//
//
// The input is first staged in the stored order of the columns. Each thread
// then loops over blocks of rows and over panels, which stay in the L2 cache.
// Many rows share a chunk of the panel that is unpacked, to floats or to bytes.
// Few rows take the fused kernels, as do integer rows if the layer cannot be
// unpacked to bytes.
//
//===----------------------------------------------------------------------===//

#include "CPU/Packed/PackedLayer.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kFewRows = 2 * kFusedRows;
/// This many rows are faster one by one than in a tile with spare rows.
static constexpr int64_t kSingleRows = 2;
/// Up to here, unpacking to bytes costs more than it saves.
static constexpr int64_t kFewIntegerRows = 12;
static constexpr int64_t kMinBlockRows = 96, kMaxBlockRows = 240;
static constexpr int64_t kBlockInputBytes = 256 << 10;
/// Weights that are unpacked to bytes stay in the L1 cache.
static constexpr int64_t kMostUnpackedBytes = 20 << 10;

namespace {
/// The offsets of the steps of a float tile.
struct StepOffsets {
  constexpr StepOffsets() {
    for (int step = 0; step < kMaxSegmentCodes; ++step)
      bytes[step] = step * kWordBytes;
  }
  int64_t bytes[kMaxSegmentCodes] = {};
};

/// The workspace holds each thread's share, then the staged rows.
struct PackedWorkspace {
  PackedWorkspace(const PackedLayer &layer, bool isInteger, int64_t rows)
      : rows(rows), isInteger(isInteger),
        unpacks(isInteger ? layer.unpacksToBytes && rows > kFewIntegerRows
                          : rows > kFewRows),
        valueBytes(layer.stagedLength * (isInteger ? 1 : kWordBytes)),
        // An odd number of lines spreads the rows over the sets of the cache.
        stride(roundUp(valueBytes + isInteger * layer.segmentCount * kWordBytes,
                       kCacheLine) |
               kCacheLine),
        sumBytes(kMaxBlockRows * layer.stepBytes()),
        shareBytes(sumBytes + (unpacks ? layer.unpackedBytes() : 0)) {}

  /// A fused tile may reach past the last row.
  int64_t spareRows() const {
    return rows > kSingleRows ? kFusedRows - kSingleRows - 1 : 0;
  }
  int64_t bytes(int shares) const {
    return shares * shareBytes +
           saturatingProduct({rows + spareRows(), stride});
  }

  const int64_t rows;
  const bool isInteger, unpacks;
  /// A staged row holds its values, then the sums of an integer row's segments.
  const int64_t valueBytes, stride;
  /// A share holds its sums, then any unpacked weights.
  const int64_t sumBytes, shareBytes;
};

/// The panels that one tile takes.
struct PanelSet {
  int64_t first, count, distance;
};

class PackedProduct : PackedWorkspace {
public:
  PackedProduct(const PackedLayer &layer, const Gemm &gemm)
      : PackedWorkspace(layer, gemm.layout.isInteger, gemm.geometry.batch),
        layer(layer), gemm(gemm), kernels(*layer.layout.kernels) {}

  qrt_status run(Context &context);

private:
  template <typename T>
  void stageRow(int64_t row) const;
  void sumSegments(char *row) const;
  void computeShare(Share share, char *scratch) const;
  void multiplyFused(Range block, PanelSet panels, char *sums) const;
  void multiplyAsBytes(Range block, int64_t panel, char *sums,
                       char *weights) const;
  void multiplyAsFloats(Range block, int64_t panel, char *sums,
                        char *weights) const;
  void finish(Range block, const Panel &panel, const char *sums) const;

  const PackedLayer &layer;
  const Gemm &gemm;
  const Kernels &kernels;
  char *staged = nullptr;
};
} // namespace

template <typename T>
void PackedProduct::stageRow(int64_t row) const {
  const T *input =
      reinterpret_cast<const T *>(gemm.input) + row * layer.spec.inputChannels;
  const int32_t *permutation = layer.permutation.data<int32_t>();
  char *target = staged + row * stride;
  if (!permutation && layer.stagedLength == layer.spec.inputChannels)
    std::copy_n(input, layer.stagedLength, reinterpret_cast<T *>(target));
  else
    for (int64_t index = 0; index < layer.segmentCount; ++index) {
      const PackedSegment segment = layer.segment(index);
      T *values = reinterpret_cast<T *>(target) + segment.staged;
      std::fill_n(values + roundUp(segment.size, kQuadCodes) - kQuadCodes,
                  kQuadCodes, 0);
      if (permutation)
        for (int i = 0; i < segment.size; ++i)
          values[i] = input[permutation[segment.position + i]];
      else
        std::copy_n(input + segment.position, segment.size, values);
    }
  if (isInteger && unpacks)
    kernels.stageBytes(target, target, valueBytes, /*flip=*/0x80);
  else if (isInteger)
    sumSegments(target);
}

void PackedProduct::sumSegments(char *row) const {
  for (int64_t index = 0; index < layer.segmentCount; ++index) {
    const PackedSegment &segment = layer.segment(index);
    const auto *values = reinterpret_cast<int8_t *>(row) + segment.staged;
    int16_t sum = 0;
    for (int i = 0; i < segment.size; ++i)
      sum += values[i];
    reinterpret_cast<int32_t *>(row + valueBytes)[index] = sum;
  }
}

void PackedProduct::multiplyFused(Range block, PanelSet panels,
                                  char *sums) const {
  PackedTile tile = {};
  tile.panel = layer.panel(panels.first);
  tile.panelCount = int(panels.count);
  tile.panelBytes = panels.distance * layer.panelBytes;
  tile.inputStride = stride;
  for (int64_t row = block.begin; row < block.end; row += tile.rowCount) {
    tile.input = staged + row * stride;
    tile.inputSums = tile.input + valueBytes;
    tile.rowCount = block.end - row <= kSingleRows ? 1 : kFusedRows;
    tile.sums = sums + (row - block.begin) * layer.stepBytes();
    (isInteger ? kernels.fusedInteger : kernels.fusedFloat)(tile);
  }
}

void PackedProduct::multiplyAsBytes(Range block, int64_t index, char *sums,
                                    char *weights) const {
  int64_t tiles = divideCeil(block.size(), kernels.tileRows);
  int64_t height = block.size() / tiles, tallTiles = block.size() % tiles;
  UnpackedTile tile = {};
  tile.inputStride = stride;
  tile.weights = weights;
  for (int64_t next = 0; next < layer.segmentCount; next += tile.groups) {
    const PackedSegment &segment = layer.segment(next);
    tile.blocksPerGroup = segment.size / kBlockCodes;
    int64_t groupBytes =
        (1 + tile.blocksPerGroup * (1 + kBlockQuads)) * layer.stepBytes();
    int64_t room = std::min(layer.unpackedBytes(), kMostUnpackedBytes);
    tile.groups = std::clamp<int64_t>(room / groupBytes, 1, segment.repeats);
    kernels.unpackBytes(layer.panel(index), next, tile.groups, weights);
    tile.input = staged + block.begin * stride + segment.staged;
    tile.sums = sums;
    for (int64_t part = 0; part < tiles; ++part) {
      tile.rowCount = int(height + (part < tallTiles));
      kernels.multiplyUnpacked(tile);
      tile.input += tile.rowCount * stride;
      tile.sums += tile.rowCount * layer.stepBytes();
    }
  }
}

void PackedProduct::multiplyAsFloats(Range block, int64_t index, char *sums,
                                     char *weights) const {
  static constexpr StepOffsets kOffsets;
  const char *inputRows[kMaxBlockRows];
  for (int64_t row = 0; row < block.size(); ++row)
    inputRows[row] = staged + (block.begin + row) * stride;
  PackedPanel panel = layer.panel(index);
  int64_t tiles = divideCeil(block.size(), kernels.tileRows);
  Tile tile = {};
  tile.vectors = kernels.tileVectors;
  tile.offsets = kOffsets.bytes;
  tile.weights = weights;
  tile.prefetch = reinterpret_cast<uintptr_t>(weights);
  tile.sumStride = layer.stepBytes();
  tile.resume = true;
  for (int64_t next = 0; next < layer.segmentCount;) {
    tile.rowShift = layer.segment(next).staged * kWordBytes;
    for (tile.steps = 0;
         next < layer.segmentCount &&
         tile.steps + layer.segment(next).size <= kMaxSegmentCodes;
         ++next) {
      kernels.unpack(panel, layer.segment(next),
                     weights + tile.steps * tile.sumStride);
      tile.steps += roundUp(layer.segment(next).size, kQuadCodes);
    }
    for (int64_t part = 0; part < tiles; ++part) {
      Range range = Range{0, block.size()}.part(part, tiles);
      tile.rows = inputRows + range.begin;
      tile.rowCount = int(range.size());
      tile.sums = sums + range.begin * tile.sumStride;
      kernels.gemmFloat(tile);
    }
  }
}

void PackedProduct::finish(Range block, const Panel &panel,
                           const char *sums) const {
  SumTile tile = gemm.makeSumTile(panel);
  tile.sums = sums;
  tile.sumStride = layer.stepBytes();
  // The caller's bias is not padded to whole vectors.
  float bias[kMaxTileColumns] = {};
  if (tile.bias) {
    std::copy_n(tile.bias, panel.columns, bias);
    tile.bias = bias;
  }
  gemm.pointAtRows(tile, panel, block.begin, int(block.size()));
  kernels.finish(gemm.epilogue, tile);
}

void PackedProduct::computeShare(Share share, char *scratch) const {
  // Floats take so long that their rows may come from beyond the L2 cache,
  // while each block unpacks the weights anew.
  int64_t blockRows = isInteger ? std::clamp(kBlockInputBytes / stride,
                                             kMinBlockRows, kMaxBlockRows)
                                : kMaxBlockRows;
  int64_t blocks = divideCeil(share.rows.size(), blockRows);
  for (int64_t number = 0; number < blocks; ++number) {
    Range block = share.rows.part(number, blocks);
    int64_t usedBytes = roundUp(block.size(), kFusedRows) * layer.stepBytes();
    // Each stream runs through its own part of the panels.
    bool hasStreams =
        rows <= kSingleRows && layer.stepBytes() <= kWidestStreamedStep;
    int64_t distance =
        divideCeil(share.panels.size(), hasStreams ? kStreams : 1);
    for (int64_t first = share.panels.begin;
         first < share.panels.begin + distance; ++first) {
      PanelSet panels = {first, divideCeil(share.panels.end - first, distance),
                         distance};
      std::memset(scratch, 0, panels.count * usedBytes);
      if (!unpacks)
        multiplyFused(block, panels, scratch);
      else if (isInteger)
        multiplyAsBytes(block, first, scratch, scratch + sumBytes);
      else
        multiplyAsFloats(block, first, scratch, scratch + sumBytes);
      for (int64_t index = 0; index < panels.count; ++index)
        finish(block, layer.layout.panel(first + index * distance),
               scratch + index * usedBytes);
    }
  }
}

qrt_status PackedProduct::run(Context &context) {
  int threads = context.threadsFor(estimateCycles(gemm));
  // Few rows stay together: their tiles set the order of a float sum.
  Grid grid =
      rows > kFewRows
          ? chooseGrid(gemm, threads)
          : Grid{1, int(std::min<int64_t>(threads, layer.layout.panels()))};
  QRT_TRY(context.workspace.reserve(context, bytes(grid.size())));
  staged = context.workspace.data() + grid.size() * shareBytes;
  std::memset(staged + rows * stride, 0, spareRows() * stride);

  context.runRanges(rows, double(layer.spec.inputChannels), [&](Range range) {
    for (int64_t row = range.begin; row < range.end; ++row)
      isInteger ? stageRow<int8_t>(row) : stageRow<float>(row);
  });
  context.runParts(grid.size(), [&](int part) {
    computeShare(grid.share(gemm, part),
                 context.workspace.data() + part * shareBytes);
  });
  return QRT_OK;
}

int64_t qrt::cpu::packedGemmBytes(const PackedLayer &layer, bool isInteger,
                                  int64_t rows, int threads) {
  return PackedWorkspace(layer, isInteger, rows).bytes(threads);
}

qrt_status qrt::cpu::runPackedGemm(Context &context, const PackedLayer &layer,
                                   const Gemm &gemm) {
  if (gemm.geometry.batch == 0 || layer.layout.columns() == 0)
    return QRT_OK;
  return PackedProduct(layer, gemm).run(context);
}

qrt_status PackedLayer::runPacked(Context &context,
                                  const LayerCall &call) const {
  Gemm gemm = makeGemm(call);
  gemm.weights.bias = dataOf<float>(call.bias);
  return runPackedGemm(context, *this, gemm);
}
