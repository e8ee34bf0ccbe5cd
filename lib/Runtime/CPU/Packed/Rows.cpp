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

static qrt_status readRows(Context &context, const PackedLayer &layer,
                           const int64_t *indices, const qrt_tensor &output) {
  constexpr double kCyclesPerWeight = 4;
  int64_t weights = countElements(output), count = countElements(output, 1);
  if (weights == 0)
    return QRT_OK;
  int parts = int(
      std::min<int64_t>(context.threadsFor(weights * kCyclesPerWeight), count));
  QRT_TRY(context.workspace.reserve(context, parts * layer.unpackedBytes()));
  context.runParts(parts, [&](int part) {
    char *scratch = context.workspace.data() + part * layer.unpackedBytes();
    copyRows(layer, indices, Range{0, count}.part(part, parts),
             reinterpret_cast<float *>(scratch),
             static_cast<float *>(output.data));
  });
  return QRT_OK;
}

qrt_status qrt_cpu_packed_rows(qrt_context *handle, const qrt_layer *prepared,
                               const qrt_tensor *indices,
                               const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    QRT_TRY(checkPackedRows(check, layer.spec, indices, output));
    const auto *rows = dataOf<int64_t>(indices);
    int64_t limit = layer.spec.outputChannels;
    for (int64_t at = 0, count = countElements(*indices); at < count; ++at)
      if (rows[at] < 0 || rows[at] >= limit)
        return context.fail(QRT_MODEL_ERROR,
                            "packed_rows: index %" PRId64
                            " is out of range for %" PRId64 " rows",
                            rows[at], limit);
    return readRows(context, layer, rows, *output);
  };
  return runLayerCall<Context, PackedLayer>(handle, "packed_rows", prepared,
                                            LayerSpec::Kind::Packed, body);
}

qrt_status qrt_cpu_reconstruct(qrt_context *handle, const qrt_layer *prepared,
                               const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    QRT_TRY(check.tensor("output", output,
                         tensorType(QRT_F32, {layer.spec.outputChannels,
                                              layer.spec.inputChannels})));
    return readRows(context, layer, nullptr, *output);
  };
  return runLayerCall<Context, PackedLayer>(handle, "reconstruct", prepared,
                                            LayerSpec::Kind::Packed, body);
}
