//===- Layer.cpp - A layer with weights on an XPU -------------------------===//

#include "XPU/Layer.h"
#include "Common/Encoding.h"

using namespace qrt;
using namespace qrt::xpu;

qrt_status qrt::xpu::checkEpilogue(Context &context,
                                   const qrt_epilogue &epilogue) {
  qrt_dtype residual = epilogue.residual.dtype, output = epilogue.output.dtype;
  if (isShortType(residual))
    return context.refuse(
        QRT_UNSUPPORTED,
        "an XPU needs a residual of f32, i8 or ui8, but got %s",
        typeName(residual));
  if (output != QRT_F32 && output != QRT_I8)
    return context.refuse(QRT_UNSUPPORTED,
                          "an XPU needs an output of f32 or i8, but got %s",
                          typeName(output));
  return QRT_OK;
}

static qrt_status addResidual(const LayerCall &call, const Matrix &sums,
                              float *scratch) {
  const float *terms = dataOf<float>(call.residual);
  if (call.residual->dtype != QRT_F32) {
    const qrt_encoding &encoding = call.spec.epilogue.residual;
    Matrix decoded = {sums.context, scratch, sums.rows, sums.columns};
    QRT_TRY(decoded.load(*call.residual));
    QRT_TRY(
        decoded.scale(encoding.scale, -encoding.zero_point * encoding.scale));
    terms = scratch;
  }
  QRT_XDNN(sums.context, add, sums.data, terms, sums.data, sums.size());
  return QRT_OK;
}

qrt_status qrt::xpu::finish(const LayerCall &call, const Matrix &sums,
                            float *scratch) {
  Context &context = sums.context;
  const LayerSpec &spec = call.spec;
  if (call.residual)
    QRT_TRY(addResidual(call, sums, scratch));
  if (call.output->dtype == QRT_F32)
    return sums.clamp(spec.epilogue.clamp_min, spec.epilogue.clamp_max,
                      scratch);

  // q = floor(y / scale + zero point + 1/2). XDNN's quantization has no zero
  // point, and never gives -128.
  Encoder encoder = makeEpilogue(spec.epilogue, spec.rounding).output;
  float shift = encoder.zeroPoint + 0.5f;
  QRT_TRY(sums.scale(encoder.inverseScale, shift));
  QRT_TRY(sums.clamp(encoder.low + shift, encoder.high + shift, scratch));
  QRT_XDNN(context, floor, sums.data, sums.data, sums.size());
  QRT_XDNN(context, cast, sums.data, dataOf<int8_t>(call.output), sums.size());
  return QRT_OK;
}
