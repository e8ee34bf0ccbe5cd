//===- Threads.cpp - Sharing a product among threads ----------------------===//

#include "CPU/Gemm/Gemm.h"

using namespace qrt;
using namespace qrt::cpu;

/// The time to compute `rows` x `panels` and to fetch their operands.
static double estimateShare(const Gemm &gemm, int64_t rows, int64_t panels) {
  constexpr double kStepsPerCycle = 2, kEpilogueCycles = 4, kBytesPerCycle = 16;
  const PanelLayout &layout = gemm.layout;
  double fraction = double(panels) / layout.panels();
  double vectors = fraction * layout.groups *
                   divideCeil(layout.groupColumns, layout.kernels->lanes);
  double inputBytes =
      double(rows) * gemm.geometry.channels * layout.operandBytes();
  return rows * vectors *
             (layout.planes * layout.steps() / kStepsPerCycle +
              kEpilogueCycles) +
         (fraction * layout.bytes() + inputBytes) / kBytesPerCycle;
}

double qrt::cpu::estimateCycles(const Gemm &gemm) {
  return estimateShare(gemm, gemm.geometry.outputPixels(),
                       gemm.layout.panels());
}

Share Grid::share(const Gemm &gemm, int index) const {
  return {
      Range{0, gemm.geometry.outputPixels()}.part(index / panelParts, rowParts),
      Range{0, gemm.layout.panels()}.part(index % panelParts, panelParts)};
}

Grid qrt::cpu::chooseGrid(const Gemm &gemm, int threads) {
  return chooseGrid(gemm.geometry.outputPixels(), gemm.layout.panels(), threads,
                    [&](int64_t rows, int64_t panels) {
                      return estimateShare(gemm, rows, panels);
                    });
}

qrt_status qrt::cpu::runGemm(Context &context, const Gemm &gemm) {
  if (gemm.geometry.outputPixels() == 0 || gemm.layout.columns() == 0)
    return QRT_OK;
  Grid grid = chooseGrid(gemm, context.threadsFor(estimateCycles(gemm)));
  int64_t bytes = scratchBytes(gemm);
  QRT_TRY(context.workspace.reserve(context,
                                    saturatingProduct({bytes, grid.size()})));
  context.runParts(grid.size(), [&](int part) {
    computeShare(gemm, grid.share(gemm, part),
                 context.workspace.data() + part * bytes);
  });
  return QRT_OK;
}
