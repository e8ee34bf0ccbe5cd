//===- Taming.cpp - Byte weights that cannot saturate AVX2 ----------------===//

#include "CPU/Taming.h"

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
static void forEachWildStep(const Packing &packing, const Panel &panel,
                            int8_t *weights, Visit visit) {
  for (int64_t step = 0, steps = packing.steps(); step < steps;
       ++step, weights += panel.stepBytes) {
    int16_t pairs = 0;
    for (int64_t index = 0; index < panel.stepBytes; index += 2)
      pairs += couldSaturate(weights + index);
    if (pairs != 0)
      visit(step, weights, pairs);
  }
}

qrt_status qrt::cpu::packTamedWeights(Context &context, Layer &layer,
                                      const qrt_tensor &weight) {
  // A step of bytes takes 3/4 of the time of the two steps of shorts that it
  // replaces.
  constexpr double kMostExtraSteps = 0.3;
  Packing packing = layer.packing;
  if (!packing.kernels->gemmTamed || !packing.isInteger || packing.isShort ||
      packing.isOnlyTransformed || packing.isDepthwise ||
      !layer.corrections.data() || packing.bytes() == 0 ||
      packing.steps() > UINT16_MAX)
    return QRT_OK;
  packing.isTamed = true;
  Buffer untamed;
  QRT_TRY(packLayer(context, packing, weight, untamed));
  for (Buffer *buffer : {&layer.extraStarts, &layer.movedStarts})
    QRT_TRY(buffer->reserve(context, (packing.panels() + 1) * sizeof(int64_t)));
  auto *starts = layer.extraStarts.data<int64_t>();
  auto *movedStarts = layer.movedStarts.data<int64_t>();
  int64_t count = 0, movedCount = 0;
  for (int64_t index = 0; index < packing.panels(); ++index) {
    starts[index] = count;
    movedStarts[index] = movedCount;
    Panel panel = packing.panel(index);
    forEachWildStep(packing, panel, untamed.data<int8_t>() + panel.offset,
                    [&](int64_t, int8_t *, int pairs) {
                      ++count;
                      movedCount += pairs;
                    });
  }
  starts[packing.panels()] = count;
  movedStarts[packing.panels()] = movedCount;
  if (count > kMostExtraSteps * packing.panels() * packing.steps())
    return QRT_OK;

  int64_t slotBytes = packing.panelWidth() * kWordBytes;
  QRT_TRY(layer.extraSteps.reserve(context, count * sizeof(int64_t)));
  QRT_TRY(layer.packed.reserve(context, packing.bytes() + count * slotBytes));
  QRT_TRY(layer.moved.reserve(context, movedCount * sizeof(MovedWeight)));
  auto *moved = layer.moved.data<MovedWeight>();
  auto *steps = layer.extraSteps.data<int64_t>();
  for (int64_t index = 0; index < packing.panels(); ++index) {
    Panel panel = packing.panel(index);
    int64_t bytes = packing.steps() * panel.stepBytes;
    int8_t *packed =
        layer.packed.data<int8_t>() + panel.offset + starts[index] * slotBytes;
    std::memcpy(packed, untamed.data() + panel.offset, bytes);
    int8_t *extra = packed + bytes;
    forEachWildStep(
        packing, panel, packed, [&](int64_t step, int8_t *weights, int) {
          *steps++ = step;
          std::memset(extra, 0, panel.stepBytes);
          for (int64_t first = 0; first < panel.stepBytes; first += 2)
            if (couldSaturate(weights + first)) {
              *moved++ = {uint16_t(step), uint8_t(first), weights[first]};
              std::swap(extra[first], weights[first]);
            }
          extra += panel.stepBytes;
        });
  }
  layer.packing = packing;
  return QRT_OK;
}
