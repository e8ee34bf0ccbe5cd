//===- Moe.cpp - The grouped matmul of a mixture of experts ---------------===//
//
// A counting sort lists the rows of each expert. The experts then run in turn,
// each on all threads: consecutive rows in place, and others through a pair of
// buffers that every expert reuses, so that they stay in the cache.
//
//===----------------------------------------------------------------------===//

#include "CPU/Packed/PackedLayer.h"
#include "Common/MoeChecks.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr double kCopiedBytesPerCycle = 8;

static const PackedLayer *asPacked(const Layer &layer) {
  return layer.spec.kind == LayerSpec::Kind::Packed
             ? static_cast<const PackedLayer *>(&layer)
             : nullptr;
}

namespace {
class Mixture {
public:
  Mixture(Context &context, const MoeCall &call)
      : context(context), call(call) {}

  qrt_status run() {
    const LayerSpec &spec = specOf(expert(0));
    int64_t rows = call.rows();
    if (rows == 0)
      return QRT_OK;

    inputBytes = spec.inputChannels * elementBytes(call.input->dtype);
    outputBytes = spec.outputChannels * kWordBytes;
    given = {dataOf(call.input), dataOf<float>(call.rowScales),
             dataOf(call.output)};
    QRT_TRY(reserve(rows));
    const auto *chosen = dataOf<int64_t>(call.choices);
    QRT_TRY(sortRows(context, call, chosen, starts, order));
    for (int64_t row = 0; row < rows; ++row)
      if (chosen[row] == kNoExpert)
        std::fill_n(given.output + row * outputBytes, outputBytes, 0);
    for (int64_t index = 0; index < call.count; ++index)
      if (int64_t size = starts[index + 1] - starts[index])
        QRT_TRY(runExpert(expert(index), order + starts[index], size));
    return QRT_OK;
  }

private:
  /// Rows of input, their optional scales, and the place for their results.
  struct Rows {
    char *input;
    float *scales;
    char *output;
  };

  const Layer &expert(int64_t index) const { return call.expert<Layer>(index); }
  const LayerSpec &specOf(const Layer &layer) const {
    return asPacked(layer) ? call.packed : layer.spec;
  }

  /// Makes room for any expert to get all rows, so no routing allocates later.
  qrt_status reserve(int64_t rows) {
    int64_t workspace = 0;
    const PanelLayout *last = nullptr;
    for (int64_t index = 0; index < call.count; ++index) {
      const Layer &layer = expert(index);
      if (const PackedLayer *packed = asPacked(layer)) {
        workspace = std::max(workspace,
                             packedGemmBytes(*packed, call.packed.isInteger(),
                                             rows, context.threads));
      } else if (!last || last->kernels != layer.layout.kernels ||
                 last->isShort != layer.layout.isShort ||
                 last->splitsOutliers != layer.layout.splitsOutliers) {
        last = &layer.layout;
        int64_t bytes = scratchBytes(makeGemm(layer, given, rows));
        workspace =
            std::max(workspace, saturatingProduct({bytes, context.threads}));
      }
    }
    QRT_TRY(context.workspace.reserve(context, workspace));

    MemoryPlan<kCacheLine> plan;
    int64_t startsAt = plan.add({call.count + 2, sizeof(int64_t)});
    int64_t orderAt = plan.add({rows, sizeof(int64_t)});
    int64_t scalesAt = plan.add({rows, sizeof(float)});
    int64_t inputAt = plan.add({rows, inputBytes}),
            outputAt = plan.add({rows, outputBytes});
    QRT_TRY(context.routing.reserve(context, plan.bytes()));
    char *memory = context.routing.data();
    starts = arrayAt<int64_t>(memory, startsAt);
    order = arrayAt<int64_t>(memory, orderAt);
    gathered = {memory + inputAt,
                given.scales ? arrayAt(memory, scalesAt) : nullptr,
                memory + outputAt};
    return QRT_OK;
  }

  Gemm makeGemm(const Layer &layer, Rows place, int64_t rows) const {
    Geometry geometry;
    geometry.batch = rows;
    geometry.channels = layer.spec.inputChannels;
    Gemm gemm = layer.makeGemm(specOf(layer), geometry);
    gemm.input = place.input;
    gemm.rowScales = place.scales;
    gemm.output = place.output;
    return gemm;
  }

  qrt_status multiply(const Layer &layer, Rows place, int64_t rows) const {
    Gemm gemm = makeGemm(layer, place, rows);
    if (const PackedLayer *packed = asPacked(layer))
      return runPackedGemm(context, *packed, gemm);
    return runGemm(context, gemm);
  }

  qrt_status runExpert(const Layer &layer, const int64_t *list,
                       int64_t rows) const {
    if (int64_t first = list[0]; list[rows - 1] - first == rows - 1)
      return multiply(layer,
                      {given.input + first * inputBytes,
                       given.scales ? given.scales + first : nullptr,
                       given.output + first * outputBytes},
                      rows);

    context.runRanges(
        rows, inputBytes / kCopiedBytesPerCycle, [&](Range range) {
          for (int64_t row = range.begin; row < range.end; ++row) {
            std::copy_n(given.input + list[row] * inputBytes, inputBytes,
                        gathered.input + row * inputBytes);
            if (given.scales)
              gathered.scales[row] = given.scales[list[row]];
          }
        });
    QRT_TRY(multiply(layer, gathered, rows));
    context.runRanges(
        rows, outputBytes / kCopiedBytesPerCycle, [&](Range range) {
          for (int64_t row = range.begin; row < range.end; ++row)
            std::copy_n(gathered.output + row * outputBytes, outputBytes,
                        given.output + list[row] * outputBytes);
        });
    return QRT_OK;
  }

  Context &context;
  const MoeCall &call;
  /// The sizes of a row.
  int64_t inputBytes = 0, outputBytes = 0;
  Rows given = {}, gathered = {};
  /// What sortRows gives.
  int64_t *starts = nullptr, *order = nullptr;
};
} // namespace

qrt_status qrt_cpu_moe(qrt_context *handle, const qrt_layer *const *experts,
                       int64_t count, const qrt_linear_desc *desc,
                       const qrt_tensor *input, const qrt_tensor *rowScales,
                       const qrt_tensor *choices, const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    MoeCall call = {experts, count, input, rowScales, choices, output};
    QRT_TRY(checkMoe(check, desc, call));
    return Mixture(context, call).run();
  };
  return runCall<Context>(handle, "moe", body);
}
