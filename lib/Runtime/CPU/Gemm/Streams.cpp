//===- Streams.cpp - Products of one or two rows --------------------------===//
//
// So few rows wait for memory, which serves several long streams faster than
// one. Each stream therefore runs through its own part of the panels.
//
//===----------------------------------------------------------------------===//

#include "CPU/Gemm/Gemm.h"

using namespace qrt;
using namespace qrt::cpu;

static void addOutliers(OutlierList outliers, const char *row,
                        const int64_t *offsets, uint32_t *sums) {
  // A panel has too few to start the hardware's prefetcher.
  constexpr uintptr_t kPrefetchBytes = 2048;
  for (const OutlierWeight *weight = outliers.weights,
                           *end = weight + outliers.count;
       weight != end; ++weight) {
    __builtin_prefetch(
        reinterpret_cast<const void *>(uintptr_t(weight) + kPrefetchBytes), 0,
        2);
    size_t place = weight->place;
    sums[place / kWordBytes] +=
        uint8_t(row[offsets[weight->step] + place % kWordBytes]) *
        weight->value;
  }
}

int64_t qrt::cpu::computeStreamed(const Gemm &gemm, Share share,
                                  const char *const *rows,
                                  const int64_t *offsets, char *sums) {
  const PanelLayout &layout = gemm.layout;
  const Range panels = share.panels;
  if (share.rows.size() > kStreamedRows || !layout.streamKernel() ||
      gemm.weights.wideCorrections || gemm.rowCorrections)
    return panels.begin;
  StreamedTile tile = {};
  tile.rowCount = int(share.rows.size());
  std::copy_n(rows, tile.rowCount, tile.rows);
  tile.offsets = offsets;
  tile.steps = layout.steps();
  tile.sums = sums;
  int64_t wholeEnd =
      std::min(panels.end, layout.columns() / layout.panelWidth());
  int64_t streams = kStreams / tile.rowCount;
  int64_t length = (wholeEnd - panels.begin) / streams;
  for (int64_t first = panels.begin; first < panels.begin + length; ++first) {
    Panel taken[kStreams];
    for (int stream = 0; stream < streams; ++stream) {
      taken[stream] = layout.panel(first + stream * length);
      tile.panels[stream] = gemm.weights.interleaved + taken[stream].offset;
    }
    layout.streamKernel()(tile);
    for (int stream = 0; stream < streams; ++stream) {
      const Panel &panel = taken[stream];
      char *own = sums + stream * tile.rowCount * panel.stepBytes;
      for (int r = 0; layout.splitsOutliers && r < tile.rowCount; ++r)
        addOutliers(gemm.weights.outliers->ofPanel(first + stream * length),
                    rows[r], offsets,
                    reinterpret_cast<uint32_t *>(own + r * panel.stepBytes));
      SumTile sumTile = gemm.makeSumTile(panel);
      sumTile.sums = own;
      gemm.pointAtRows(sumTile, panel, share.rows.begin, tile.rowCount);
      layout.kernels->finish(gemm.epilogue, sumTile);
    }
  }
  return panels.begin + streams * length;
}
