//===- Rows.cpp - Rows of a packed matrix as floats -----------------------===//

#include "CPU/Packed/PackedLayer.h"

#include <cinttypes>

using namespace qrt;
using namespace qrt::cpu;

/// Writes the rows `part` of the output. Null `indices` stand for 0, 1, 2, ...
/// Neighbours that lie in one panel share its unpacking into `weights`.
static void copyRows(const PackedLayer &layer, const int64_t *indices,
                     Range part, float *weights, float *output) {
  auto rowAt = [indices](int64_t at) { return indices ? indices[at] : at; };
  int64_t width = layer.layout.panelWidth();
  const int32_t *permutation = layer.permutation.data<int32_t>();
  for (int64_t begin = part.begin, end = begin; begin < part.end; begin = end) {
    int64_t panel = rowAt(begin) / width;
    while (end < part.end && rowAt(end) / width == panel)
      ++end;
    for (int64_t index = 0; index < layer.segmentCount; ++index) {
      const PackedSegment &segment = layer.segment(index);
      layer.layout.kernels->unpack(layer.panel(panel), segment,
                                   reinterpret_cast<char *>(weights));
      for (int64_t at = begin; at < end; ++at) {
        const float *lane = weights + (rowAt(at) - panel * width);
        float *row = output + at * layer.spec.inputChannels;
        for (int64_t i = 0, p = segment.position; i < segment.size; ++i, ++p)
          row[permutation ? permutation[p] : p] = lane[i * width];
      }
    }
  }
}

qrt_status PackedLayer::readRows(Context &context, const int64_t *indices,
                                 const qrt_tensor &output) const {
  constexpr double kCyclesPerWeight = 4;
  int64_t size = countElements(output), count = countElements(output, 1);
  for (int64_t at = 0; indices && at < count; ++at)
    if (indices[at] < 0 || indices[at] >= spec.outputChannels)
      return context.refuse(QRT_MODEL_ERROR,
                            "index %" PRId64 " is out of range for %" PRId64
                            " rows",
                            indices[at], spec.outputChannels);
  if (size == 0)
    return QRT_OK;
  int parts = int(
      std::min<int64_t>(context.threadsFor(size * kCyclesPerWeight), count));
  QRT_TRY(context.workspace.reserve(context, parts * unpackedBytes()));
  context.runParts(parts, [&](int part) {
    char *scratch = context.workspace.data() + part * unpackedBytes();
    copyRows(*this, indices, Range{0, count}.part(part, parts),
             reinterpret_cast<float *>(scratch), dataOf<float>(&output));
  });
  return QRT_OK;
}
