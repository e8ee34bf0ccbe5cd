//===- Outliers.cpp - Byte weights that would saturate AVX2 ---------------===//

#include "CPU/Gemm/Outliers.h"

#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

/// |pair[0] + pair[1]| > 128, in a form that vectorizes.
static bool couldSaturate(const int8_t *pair) {
  int16_t both;
  std::memcpy(&both, pair, sizeof(both));
  return uint16_t(int8_t(both) + (both >> 8) + 128) > 256;
}

/// Calls `visit(step, its weights, pairs)` for each step of the panel that has
/// any such pairs.
template <typename Visit>
static void forEachSaturatingStep(const PanelLayout &layout, const Panel &panel,
                                  int8_t *weights, Visit visit) {
  for (int64_t step = 0, steps = layout.steps(); step < steps;
       ++step, weights += panel.stepBytes) {
    int16_t pairs = 0;
    for (int64_t index = 0; index < panel.stepBytes; index += 2)
      pairs += couldSaturate(weights + index);
    if (pairs != 0)
      visit(step, weights, pairs);
  }
}

qrt_status Outliers::trySplitting(Context &context, PanelLayout &layout,
                                  const qrt_tensor &weight,
                                  Buffer &interleaved) {
  // A step of bytes takes 3/4 of the time of the two steps of shorts that it
  // replaces.
  constexpr double kMostExtraSteps = 0.3;
  if (!layout.kernels->gemmSaturating || !layout.isInteger || layout.isShort ||
      layout.isOnlyForWinograd || layout.isDepthwise || layout.bytes() == 0 ||
      layout.steps() > UINT16_MAX)
    return QRT_OK;
  PanelLayout split = layout;
  split.splitsOutliers = true;
  Buffer unsplit;
  QRT_TRY(interleaveAll(context, split, weight, unsplit));
  for (Buffer *buffer : {&extraStarts, &listStarts})
    QRT_TRY(buffer->reserve(context, (split.panels() + 1) * sizeof(int64_t)));
  auto *starts = extraStarts.data<int64_t>();
  auto *outlierStarts = listStarts.data<int64_t>();
  int64_t count = 0, outlierCount = 0;
  for (int64_t index = 0; index < split.panels(); ++index) {
    starts[index] = count;
    outlierStarts[index] = outlierCount;
    Panel panel = split.panel(index);
    forEachSaturatingStep(split, panel, unsplit.data<int8_t>() + panel.offset,
                          [&](int64_t, int8_t *, int pairs) {
                            ++count;
                            outlierCount += pairs;
                          });
  }
  starts[split.panels()] = count;
  outlierStarts[split.panels()] = outlierCount;
  if (count > kMostExtraSteps * split.panels() * split.steps())
    return QRT_OK;

  int64_t slotBytes = split.panelWidth() * kWordBytes;
  QRT_TRY(extraSteps.reserve(context, count * sizeof(int64_t)));
  QRT_TRY(interleaved.reserve(context, split.bytes() + count * slotBytes));
  QRT_TRY(list.reserve(context, outlierCount * sizeof(OutlierWeight)));
  auto *next = list.data<OutlierWeight>();
  auto *steps = extraSteps.data<int64_t>();
  for (int64_t index = 0; index < split.panels(); ++index) {
    Panel panel = split.panel(index);
    int64_t bytes = split.steps() * panel.stepBytes;
    int8_t *own =
        interleaved.data<int8_t>() + panel.offset + starts[index] * slotBytes;
    std::memcpy(own, unsplit.data() + panel.offset, bytes);
    int8_t *extra = own + bytes;
    forEachSaturatingStep(
        split, panel, own, [&](int64_t step, int8_t *weights, int) {
          *steps++ = step;
          std::memset(extra, 0, panel.stepBytes);
          for (int64_t first = 0; first < panel.stepBytes; first += 2)
            if (couldSaturate(weights + first)) {
              *next++ = {uint16_t(step), uint8_t(first), weights[first]};
              std::swap(extra[first], weights[first]);
            }
          extra += panel.stepBytes;
        });
  }
  layout = split;
  return QRT_OK;
}
