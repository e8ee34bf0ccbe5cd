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

Results::Results(Context &context, const LayerSpec &spec,
                 const qrt_tensor *residual, const qrt_tensor &output,
                 WorkspacePlan &plan)
    : rows(countElements(output, 1)), columns(spec.outputChannels),
      context(context), spec(spec), residual(residual), output(output) {
  int64_t size = rows * columns;
  productOffset = plan.add({output.dtype == QRT_F32 ? 0 : size, sizeof(float)});
  bool isDecoded = residual && residual->dtype != QRT_F32;
  scratchOffset = plan.add({isDecoded ? size : 1, sizeof(float)});
}

Matrix Results::product(char *workspace) const {
  return {context,
          output.dtype == QRT_F32 ? dataOf<float>(&output)
                                  : arrayAt(workspace, productOffset),
          rows, columns};
}

qrt_status Results::addResidual(const Matrix &sums, float *scratch) const {
  const float *terms = dataOf<float>(residual);
  if (residual->dtype != QRT_F32) {
    const qrt_encoding &encoding = spec.epilogue.residual;
    Matrix decoded = {context, scratch, rows, columns};
    QRT_TRY(decoded.load(*residual));
    QRT_TRY(
        decoded.scale(encoding.scale, -encoding.zero_point * encoding.scale));
    terms = scratch;
  }
  QRT_XDNN(context, add, sums.data, terms, sums.data, sums.size());
  return QRT_OK;
}

qrt_status Results::finish(char *workspace) const {
  Matrix sums = product(workspace);
  float *scratch = arrayAt(workspace, scratchOffset);
  if (residual)
    QRT_TRY(addResidual(sums, scratch));
  if (output.dtype == QRT_F32)
    return sums.clamp(spec.epilogue.clamp_min, spec.epilogue.clamp_max,
                      scratch);

  // q = floor(y / scale + zero point + 1/2). XDNN's quantization has no zero
  // point, and never gives -128.
  Encoder encoder = makeEpilogue(spec.epilogue, spec.rounding).output;
  float shift = encoder.zeroPoint + 0.5f;
  QRT_TRY(sums.scale(encoder.inverseScale, shift));
  QRT_TRY(sums.clamp(encoder.low + shift, encoder.high + shift, scratch));
  QRT_XDNN(context, floor, sums.data, sums.data, sums.size());
  QRT_XDNN(context, cast, sums.data, dataOf<int8_t>(&output), sums.size());
  return QRT_OK;
}
