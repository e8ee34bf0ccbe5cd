//===- MoeChecks.cpp - Arguments of the grouped matmul --------------------===//

#include "Common/MoeChecks.h"
#include "Common/PackedChecks.h"

#include <cinttypes>

using namespace qrt;

using Kind = LayerSpec::Kind;

static qrt_status checkAgreement(const Checker &check, int64_t index,
                                 const LayerSpec &spec,
                                 const LayerSpec &first) {
  if (spec.outputChannels != first.outputChannels ||
      spec.inputChannels != first.inputChannels)
    return check.reject("expected expert %" PRId64 " to be %" PRId64 "x%" PRId64
                        ", but got %" PRId64 "x%" PRId64,
                        index, first.outputChannels, first.inputChannels,
                        spec.outputChannels, spec.inputChannels);
  if (spec.input.dtype != first.input.dtype ||
      spec.hasRowScales != first.hasRowScales)
    return check.reject("expected expert %" PRId64 " to agree with expert 0 "
                        "in its input type and in taking row scales",
                        index);
  if (spec.epilogue.output.dtype != QRT_F32 ||
      spec.epilogue.residual.dtype != QRT_NONE)
    return check.reject("expected expert %" PRId64
                        " to have an f32 output and no residual",
                        index);
  return QRT_OK;
}

qrt_status qrt::checkMoe(const Checker &check, const qrt_linear_desc *desc,
                         MoeCall &call) {
  auto &[experts, count, input, rowScales, choices, output, packed] = call;
  if (count < 1)
    return check.reject("expected at least one expert, but got %" PRId64,
                        count);
  QRT_TRY(check.present("experts", experts));
  const RuntimeId &runtime = check.context.runtime;
  LayerCall first = {input, rowScales, nullptr, nullptr, output};
  for (int64_t index = 0; index < count; ++index) {
    const auto *layer =
        castHandle<const PreparedLayer>(experts[index], runtime);
    if (!layer ||
        (layer->spec.kind != Kind::Linear && layer->spec.kind != Kind::Packed))
      return check.reject("expected expert %" PRId64 " to be a layer from "
                          "%s_linear_prepare or %s_packed_prepare",
                          index, runtime.name, runtime.name);
    QRT_TRY(checkLayerDevice(check, *layer));
    LayerSpec spec = layer->spec;
    if (spec.kind == Kind::Packed) {
      QRT_TRY(readPackedDescriptor(check, desc, spec));
      packed = spec;
    }
    if (index == 0)
      first.spec = spec;
    QRT_TRY(checkAgreement(check, index, spec, first.spec));
  }

  QRT_TRY(checkLinear(check, first));
  return check.tensor("choices", choices, perRow(*input, QRT_I64));
}

qrt_status qrt::sortRows(qrt_context &context, const MoeCall &call,
                         const int64_t *choices, int64_t *starts,
                         int64_t *order) {
  int64_t rows = call.rows(), count = call.count;
  // Counting two entries late leaves an expert's start one entry late, from
  // where placing its rows advances it to the start of the next.
  std::fill_n(starts, count + 2, 0);
  for (int64_t row = 0; row < rows; ++row) {
    int64_t choice = choices[row];
    if (choice < kNoExpert || choice >= count)
      return context.refuse(QRT_MODEL_ERROR,
                            "expected choices in [-1, %" PRId64
                            "), but got %" PRId64 " in row %" PRId64,
                            count, choice, row);
    if (choice != kNoExpert)
      ++starts[choice + 2];
  }
  for (int64_t index = 2; index <= count; ++index)
    starts[index] += starts[index - 1];
  for (int64_t row = 0; row < rows; ++row)
    if (choices[row] != kNoExpert)
      order[starts[choices[row] + 1]++] = row;
  return QRT_OK;
}
