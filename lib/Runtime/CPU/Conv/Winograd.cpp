//===- Winograd.cpp - 3x3 convolutions with a quarter of the products -----===//
//
// The loops, outermost first: a block of tiles, a panel of columns, a chunk of
// input channels, and a point. A chunk's weights and the block's products stay
// in the L2 cache, and one point's weights in L1.
//
//===----------------------------------------------------------------------===//

#include "CPU/Conv/Winograd.h"
#include "Common/WeightSums.h"

#include <cstdlib>
#include <cstring>
#include <utility>

using namespace qrt;
using namespace qrt::cpu;

/// The tiles that share one transform of the weights.
static constexpr int64_t kBlockTiles = 54;
/// The steps of a chunk, for each point. Narrow panels leave room for more.
static constexpr int64_t kFewestSteps = 32, kPointBytes = 4096;
/// The tiles whose sums go to the epilogue together.
static constexpr int64_t kFinishTiles = 4;

static int64_t countTiles(const Axis &axis) {
  return divideCeil(axis.output, kWinogradTile);
}
static int64_t countTiles(const Geometry &geometry) {
  return geometry.batch * countTiles(geometry.y) * countTiles(geometry.x);
}

/// The steps of one point's product.
static int64_t countPointSteps(const Gemm &gemm) {
  return gemm.geometry.channels / (gemm.layout.isInteger ? 2 : 1);
}

/// In steps of one vector, as measured on AVX-512.
static double estimateWinograd(const Gemm &gemm, int64_t tiles,
                               int64_t panels) {
  constexpr double kProducts = 44, kInput = 200, kWeights = 200, kOutput = 200;
  const PanelLayout &layout = gemm.layout;
  int lanes = layout.kernels->lanes;
  auto steps = double(countPointSteps(gemm));
  double vectors =
      double(panels) / layout.panels() * divideCeil(layout.columns(), lanes);
  return tiles * (vectors * (steps * kProducts + kOutput) +
                  steps / lanes * kInput) +
         divideCeil(tiles, kBlockTiles) * vectors * steps * kWeights;
}

bool WinogradConv::isPreferred(const Gemm &gemm) const {
  if (!suitsLayer)
    return false;
  const PanelLayout &layout = gemm.layout;
  double direct = double(gemm.geometry.outputPixels()) * layout.steps() *
                  divideCeil(layout.columns(), layout.kernels->lanes);
  return layout.isOnlyForWinograd ||
         estimateWinograd(gemm, countTiles(gemm.geometry), layout.panels()) <
             direct;
}

qrt_status WinogradConv::prepare(Context &context, const LayerSpec &spec,
                                 const qrt_tensor &weight,
                                 const int32_t *corrections,
                                 PanelLayout &layout) {
  constexpr int64_t kFewestChannels = 16, kLargestSum = 1 << 25;
  const qrt_window &window = spec.window;
  for (int axis : {0, 1})
    if (window.kernel[axis] != 3 || window.stride[axis] != 1 ||
        window.dilation[axis] != 1)
      return QRT_OK;
  if (spec.groups != 1 || layout.groupChannels < kFewestChannels ||
      layout.columns() == 0)
    return QRT_OK;
  if (!layout.isInteger) {
    suitsLayer = context.allowsFloatWinograd;
    return QRT_OK;
  }
  if (!layout.kernels->winogradInteger.input || layout.isShort ||
      !corrections || layout.groupChannels % kWordBytes != 0)
    return QRT_OK;

  // The tiles hold x - 128, which halves the bound on their sums.
  DenseSource unbiased = {&weight, nullptr, nullptr};
  int64_t bytes = (layout.columns() + kMaxLanes) * kWordBytes;
  QRT_TRY(signedCorrections.reserve(context, bytes));
  std::memcpy(signedCorrections.data(), corrections, bytes);
  for (int64_t column = 0; column < layout.columns(); ++column) {
    auto [correction, bound] = sumColumn(unbiased, column, -128, 128);
    if (bound >= kLargestSum)
      return QRT_OK;
    signedCorrections.data<uint32_t>()[column] += uint32_t(correction);
  }
  suitsLayer = true;
  layout.isOnlyForWinograd = layout.operandBytes() != 1;
  return QRT_OK;
}

namespace {
/// One thread's scratch memory, in the order of these sizes.
struct WinogradScratch {
  explicit WinogradScratch(const Gemm &gemm)
      : halves(gemm.layout.isInteger ? 2 : 1),
        vectorBytes(gemm.layout.kernels->lanes * kWordBytes),
        pixelBytes(gemm.geometry.channels * gemm.layout.operandBytes()),
        inputPointStride(halves * roundUp(pixelBytes, vectorBytes)),
        // An odd number of lines spreads a stride over the sets of the cache.
        inputTileStride(
            roundUp(kWinogradPoints * inputPointStride, kCacheLine) |
            kCacheLine) {
    int64_t stepBytes = gemm.layout.panelWidth() * kWordBytes;
    int64_t tiles = std::min(countTiles(gemm.geometry), kBlockTiles);
    chunkSteps = std::max(kFewestSteps, kPointBytes / stepBytes);
    weightPointStride = chunkSteps * stepBytes | kCacheLine;
    productTileStride = kWinogradPoints * stepBytes | kCacheLine;
    offsetsAt = plan.add({countPointSteps(gemm), sizeof(int64_t)});
    paddingAt = plan.add({pixelBytes});
    sumsAt =
        plan.add({kFinishTiles * kWinogradTile * kWinogradTile * stepBytes});
    weightsAt = plan.add({kWinogradPoints * weightPointStride});
    productsAt = plan.add({tiles * productTileStride});
    inputsAt = plan.add({tiles * inputTileStride});
  }

  int64_t halves, vectorBytes, pixelBytes, inputPointStride, inputTileStride;
  int64_t chunkSteps, weightPointStride, productTileStride;
  int64_t offsetsAt, paddingAt, sumsAt, weightsAt, productsAt, inputsAt;
  MemoryPlan<kCacheLine> plan;
};

class WinogradShare : WinogradScratch {
public:
  WinogradShare(const Gemm &gemm, const WinogradScratch &layout, char *memory)
      : WinogradScratch(layout), gemm(gemm), kernels(*gemm.layout.kernels),
        transforms(gemm.layout.isInteger ? kernels.winogradInteger
                                         : kernels.winogradFloat),
        memory(memory), offsets(arrayAt<int64_t>(memory, offsetsAt)) {}

  void compute(Range tiles, Range panels) {
    std::memset(memory + paddingAt,
                gemm.inputEncoding.zeroPoint ^ gemm.inputEncoding.flip,
                pixelBytes);
    for (int64_t step = 0; step < countPointSteps(gemm); ++step) {
      int64_t source = step / halves * kWordBytes;
      offsets[step] =
          (source / vectorBytes * halves + step % halves) * vectorBytes +
          source % vectorBytes;
    }
    Range steps = {0, pixelBytes / kWordBytes};
    int64_t chunks = divideCeil(countPointSteps(gemm), chunkSteps);
    int64_t blocks = divideCeil(tiles.size(), kBlockTiles);
    for (int64_t index = 0; index < blocks; ++index) {
      Range block = tiles.part(index, blocks);
      transformInputs(block);
      for (int64_t number = panels.begin; number < panels.end; ++number) {
        Panel panel = gemm.layout.panel(number);
        for (int64_t chunk = 0; chunk < chunks; ++chunk)
          multiply(block.size(), panel, steps.part(chunk, chunks));
        finish(block, panel);
      }
    }
  }

private:
  /// The top left output of a tile.
  struct Corner {
    int64_t image, y, x;
  };

  Corner locate(int64_t tile) const {
    int64_t width = countTiles(gemm.geometry.x),
            height = countTiles(gemm.geometry.y);
    return {tile / width / height, tile / width % height * kWinogradTile,
            tile % width * kWinogradTile};
  }

  void transformInputs(Range block) {
    const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
    const char *pixels[kWinogradPoints];
    WinogradInput input = {pixels, pixelBytes, 0, memory + inputsAt,
                           inputPointStride};
    if (gemm.layout.isInteger)
      input.flip = uint32_t(gemm.inputEncoding.flip ^ 128) * 0x01010101;
    for (int64_t tile = block.begin; tile < block.end; ++tile) {
      Corner corner = locate(tile);
      const char **next = pixels;
      for (int down = 0; down < kWinogradSide; ++down)
        for (int across = 0; across < kWinogradSide; ++across) {
          int64_t line = corner.y + down - y.padBefore,
                  column = corner.x + across - x.padBefore;
          *next++ =
              line >= 0 && line < y.input && column >= 0 && column < x.input
                  ? gemm.input +
                        ((corner.image * y.input + line) * x.input + column) *
                            pixelBytes
                  : memory + paddingAt;
        }
      transforms.input(input);
      rows[tile - block.begin] = input.output;
      input.output += inputTileStride;
    }
  }

  /// `chunk` counts the interleaved steps of one tap.
  void multiply(int64_t tiles, const Panel &panel, Range chunk) {
    const char *interleaved = gemm.weights.interleaved + panel.offset;
    const char *first = interleaved + chunk.begin * panel.stepBytes;
    int64_t tapBytes = pixelBytes / kWordBytes * panel.stepBytes;
    if (std::exchange(transformed, first) != first)
      transforms.weights({first, tapBytes, chunk.size(), panel.stepBytes,
                          memory + weightsAt, weightPointStride});
    int64_t parts = divideCeil(tiles, kernels.tileRows);
    int64_t height = tiles / parts, tallParts = tiles % parts;
    Tile tile = {};
    tile.vectors = panel.vectors;
    tile.offsets = offsets + halves * chunk.begin;
    tile.steps = halves * chunk.size();
    tile.sumStride = productTileStride;
    tile.resume = chunk.begin != 0;
    // The chunks of a panel fetch the next one.
    tile.prefetch = reinterpret_cast<uintptr_t>(interleaved) +
                    9 * (tapBytes + chunk.begin * panel.stepBytes);
    tile.prefetchStride = divideCeil(panel.stepBytes, 4 * halves * parts);
    TileKernel kernel =
        gemm.layout.isInteger ? kernels.gemmShort : kernels.gemmFloat;
    for (int point = 0; point < kWinogradPoints; ++point) {
      tile.rowShift = point * inputPointStride;
      tile.weights = memory + weightsAt + point * weightPointStride;
      tile.rows = rows;
      tile.sums = memory + productsAt + point * panel.stepBytes;
      for (int64_t part = 0; part < parts; ++part) {
        tile.rowCount = int(height + (part < tallParts));
        kernel(tile);
        tile.rows += tile.rowCount;
        tile.sums += tile.rowCount * productTileStride;
        tile.prefetch += tile.steps * tile.prefetchStride;
      }
    }
  }

  void finish(Range block, const Panel &panel) const {
    const Axis &y = gemm.geometry.y, &x = gemm.geometry.x;
    int64_t lineBytes = kFinishTiles * kWinogradTile * panel.stepBytes;
    SumTile sums = gemm.makeSumTile(panel);
    for (int64_t tile = block.begin; tile < block.end;) {
      Corner corner = locate(tile);
      int64_t count =
          std::min({kFinishTiles, block.end - tile,
                    divideCeil(x.output - corner.x, kWinogradTile)});
      for (int64_t index = 0; index < count; ++index, ++tile)
        transforms.output(
            memory + productsAt + (tile - block.begin) * productTileStride,
            panel.stepBytes,
            memory + sumsAt + index * kWinogradTile * panel.stepBytes,
            lineBytes);
      for (int64_t line = 0;
           line < std::min<int64_t>(kWinogradTile, y.output - corner.y);
           ++line) {
        sums.sums = memory + sumsAt + line * lineBytes;
        gemm.pointAtRows(
            sums, panel,
            (corner.image * y.output + corner.y + line) * x.output + corner.x,
            int(std::min(count * kWinogradTile, x.output - corner.x)));
        kernels.finish(gemm.epilogue, sums);
      }
    }
  }

  const Gemm &gemm;
  const Kernels &kernels;
  const WinogradKernels &transforms;
  char *const memory;
  int64_t *const offsets;
  /// The interleaved weights whose transform the scratch memory holds.
  const char *transformed = nullptr;
  const char *rows[kBlockTiles];
};
} // namespace

qrt_status WinogradConv::run(Context &context, Gemm gemm) const {
  Range tiles = {0, countTiles(gemm.geometry)},
        panels = {0, gemm.layout.panels()};
  if (tiles.size() == 0)
    return QRT_OK;
  gemm.weights.corrections = signedCorrections.data<int32_t>();
  auto estimate = [&](int64_t someTiles, int64_t somePanels) {
    return estimateWinograd(gemm, someTiles, somePanels);
  };
  Grid grid = chooseGrid(
      tiles.size(), panels.size(),
      context.threadsFor(estimate(tiles.size(), panels.size())), estimate);
  WinogradScratch scratch(gemm);
  QRT_TRY(context.workspace.reserve(
      context, saturatingProduct({scratch.plan.bytes(), grid.size()})));
  context.runParts(grid.size(), [&](int part) {
    WinogradShare(gemm, scratch,
                  context.workspace.data() + part * scratch.plan.bytes())
        .compute(tiles.part(part / grid.panelParts, grid.rowParts),
                 panels.part(part % grid.panelParts, grid.panelParts));
  });
  return QRT_OK;
}
