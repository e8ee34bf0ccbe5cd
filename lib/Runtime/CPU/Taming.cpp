//===- Taming.cpp - Byte weights that cannot saturate AVX2 ----------------===//

#include "CPU/Taming.h"

#include <cstring>

using namespace qrt;
using namespace qrt::cpu;

static bool couldSaturate(const int8_t *pair) {
  return pair[0] + pair[1] > 128 || pair[0] + pair[1] < -128;
}

/// Calls `visit(step, its weights)` for each step of the panel with such a
/// pair.
template <typename Visit>
static void forEachWildStep(const Packing &packing, const Panel &panel,
                            int8_t *weights, Visit visit) {
  for (int64_t step = 0; step < packing.steps();
       ++step, weights += panel.stepBytes) {
    bool isWild = false;
    for (int64_t index = 0; index < panel.stepBytes; index += 2)
      isWild |= couldSaturate(weights + index);
    if (isWild)
      visit(step, weights);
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
      !layer.corrections.data() || packing.bytes() == 0)
    return QRT_OK;
  packing.isTamed = true;
  Buffer untamed;
  QRT_TRY(packLayer(context, packing, weight, untamed));
  QRT_TRY(layer.extraStarts.reserve(context,
                                    (packing.panels() + 1) * sizeof(int64_t)));
  auto *starts = layer.extraStarts.data<int64_t>();
  int64_t count = 0;
  for (int64_t index = 0; index < packing.panels(); ++index) {
    starts[index] = count;
    Panel panel = packing.panel(index);
    forEachWildStep(packing, panel, untamed.data<int8_t>() + panel.offset,
                    [&](int64_t, int8_t *) { ++count; });
  }
  starts[packing.panels()] = count;
  if (count > kMostExtraSteps * packing.panels() * packing.steps())
    return QRT_OK;

  int64_t slotBytes = packing.panelWidth() * kWordBytes;
  QRT_TRY(layer.extraSteps.reserve(context, count * sizeof(int64_t)));
  QRT_TRY(layer.packed.reserve(context, packing.bytes() + count * slotBytes));
  auto *steps = layer.extraSteps.data<int64_t>();
  for (int64_t index = 0; index < packing.panels(); ++index) {
    Panel panel = packing.panel(index);
    int64_t bytes = packing.steps() * panel.stepBytes;
    int8_t *packed =
        layer.packed.data<int8_t>() + panel.offset + starts[index] * slotBytes;
    std::memcpy(packed, untamed.data() + panel.offset, bytes);
    int8_t *extra = packed + bytes;
    forEachWildStep(packing, panel, packed, [&](int64_t step, int8_t *weights) {
      *steps++ = step;
      std::memset(extra, 0, panel.stepBytes);
      for (int64_t first = 0; first < panel.stepBytes; first += 2)
        if (couldSaturate(weights + first))
          std::swap(extra[first], weights[first]);
      extra += panel.stepBytes;
    });
  }
  layer.packing = packing;
  return QRT_OK;
}
