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

qrt_status qrt::checkMoe(const qrt_context &context, const Checker &check,
                         const ExpertList &experts, const qrt_linear_desc *desc,
                         const qrt_tensor *input, const qrt_tensor *rowScales,
                         const qrt_tensor *choices, const qrt_tensor *output,
                         LayerSpec &packed) {
  if (experts.count < 1)
    return check.reject("expected at least one expert, but got %" PRId64,
                        experts.count);
  QRT_TRY(check.present("experts", experts.layers));
  LayerCall first = {input, rowScales, nullptr, nullptr, output};
  for (int64_t index = 0; index < experts.count; ++index) {
    const auto *layer =
        castHandle<const PreparedLayer>(experts.layers[index], context.runtime);
    if (!layer || layer->spec.kind == Kind::Conv2d)
      return check.reject("expected expert %" PRId64 " to be a layer from "
                          "%s_linear_prepare or %s_packed_prepare",
                          index, context.runtime.name, context.runtime.name);
    QRT_TRY(checkLayerDevice(context, check, *layer));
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
  qrt_tensor perRow = *input;
  perRow.dtype = QRT_I64;
  --perRow.rank;
  return check.tensor("choices", choices, perRow);
}
