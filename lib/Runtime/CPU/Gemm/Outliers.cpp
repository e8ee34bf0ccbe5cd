//===- Outliers.cpp - Byte weights that would saturate AVX2 ---------------===//

#include "CPU/Gemm/Outliers.h"

#include <cstring>
#include <utility>

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kVectorBytes = kOutlierLanes * kWordBytes;

/// |pair[0] + pair[1]| > 128, in a form that vectorizes.
static bool couldSaturate(const int8_t *pair) {
  int16_t both;
  std::memcpy(&both, pair, sizeof(both));
  return uint16_t(int8_t(both) + (both >> 8) + 128) > 256;
}

/// How many pairs of these bytes could saturate.
static int64_t countOutliers(const int8_t *weights, int64_t bytes) {
  int64_t count = 0;
  // A narrow sum for each vector of a panel lets the loop vectorize well.
  for (; bytes > 0; bytes -= kVectorBytes, weights += kVectorBytes) {
    int16_t pairs = 0;
    for (int64_t index = 0; index < kVectorBytes; index += 2)
      pairs += couldSaturate(weights + index);
    count += pairs;
  }
  return count;
}

/// Whether bytes with their outliers are faster than shorts. Times are for one
/// row, in steps of one vector of bytes, as measured on Zen 3.
static bool paysOff(const PanelLayout &layout, int64_t outliers) {
  constexpr double kShortSteps = 1.23, kOutlier = 0.18, kTransposedSums = 3,
                   kTransposedStep = 0.4;
  double vectors =
      double(layout.groups) * divideCeil(layout.groupColumns, kOutlierLanes);
  double dense = vectors * layout.steps();
  return outliers == 0 ||
         dense + outliers * kOutlier + vectors * kTransposedSums +
                 double(layout.groups) * layout.steps() * kTransposedStep <
             dense * kShortSteps;
}

qrt_status Outliers::trySplitting(Context &context, PanelLayout &layout,
                                  const qrt_tensor &weight,
                                  Buffer &interleaved) {
  if (!layout.kernels->gemmSaturating || !layout.isInteger || layout.isShort ||
      layout.isOnlyForWinograd || layout.isDepthwise || layout.bytes() == 0 ||
      layout.steps() > UINT16_MAX)
    return QRT_OK;
  PanelLayout split = layout;
  split.splitsOutliers = true;
  QRT_TRY(interleaveAll(context, split, weight, interleaved));
  int64_t count = countOutliers(interleaved.data<int8_t>(), split.bytes());
  if (!paysOff(split, count))
    return QRT_OK;

  QRT_TRY(starts.reserve(context, (split.panels() + 1) * sizeof(int64_t)));
  QRT_TRY(list.reserve(context, count * sizeof(OutlierWeight)));
  count = 0;
  for (int64_t index = 0; index < split.panels(); ++index) {
    starts.data<int64_t>()[index] = count;
    Panel panel = split.panel(index);
    int8_t *weights = interleaved.data<int8_t>() + panel.offset;
    for (int64_t step = 0, steps = split.steps(); step < steps;
         ++step, weights += panel.stepBytes) {
      if (countOutliers(weights, panel.stepBytes) == 0)
        continue;
      for (int64_t first = 0; first < panel.stepBytes; first += 2)
        if (couldSaturate(weights + first))
          list.data<OutlierWeight>()[count++] = {
              uint16_t(step), uint8_t(first), std::exchange(weights[first], 0)};
    }
  }
  starts.data<int64_t>()[split.panels()] = count;
  layout = split;
  return QRT_OK;
}
