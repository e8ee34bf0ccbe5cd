//===- WeightQuantize.cpp - Quantizing weights on an XPU ------------------===//

#include "Common/CallChecks.h"
#include "XPU/Matrix.h"

#ifdef QRT_XPU_HAS_XFT
#include <xft/xdnn_plugin.h>
#endif

using namespace qrt;
using namespace qrt::xpu;

#ifdef QRT_XPU_HAS_XFT

/// The widest matrix that XFT is known to take.
static constexpr int64_t kMostXftColumns = 32767;

template <typename Half>
static qrt_status quantizeWithXft(Context &context, const qrt_tensor &weight,
                                  int8_t *codes, float *scales) {
  if (context.onlyMeasures)
    return QRT_OK;
  int code = baidu::xpu::xftkernel::xft_quant2d_per_channel<Half, float>(
      context.operators, dataOf<Half>(&weight), /*scale_in=*/nullptr, codes,
      scales, weight.shape[0], weight.shape[1]);
  return context.checkOperator(code, "xft_quant2d_per_channel");
}

/// The same arithmetic in f32, for what XFT does not take.
static qrt_status quantizeInSteps(Context &context, const qrt_tensor &weight,
                                  int8_t *codes, float *scales) {
  int64_t depth = weight.shape[0], columns = weight.shape[1];
  int64_t slots = context.operators->max_ptr_size();
  WorkspacePlan plan;
  int64_t valuesOffset = plan.add({depth, columns, sizeof(float)});
  int64_t scratchOffset =
      plan.add({std::max(depth * columns, slots), sizeof(float)});
  char *workspace = nullptr;
  QRT_TRY(context.reserve(plan, workspace));
  if (context.onlyMeasures)
    return QRT_OK;

  Matrix values = {context, arrayAt(workspace, valuesOffset), depth, columns};
  float *scratch = arrayAt(workspace, scratchOffset);
  QRT_TRY(values.load(weight));
  QRT_TRY(values.findLargest(/*axis=*/0, scales, scratch));
  Matrix factors = {context, scratch, 1, columns};
  QRT_TRY(factors.fill(kLargestCode));
  QRT_XDNN(context, broadcast_div, scratch, scales, scratch, factors.shape(),
           factors.shape());
  QRT_TRY(values.multiplyColumns(scratch));
  // With this maximum, quantization only rounds and clamps.
  Matrix maximum = {context, scratch, 1, slots};
  QRT_TRY(maximum.fill(kLargestCode));
  QRT_XDNN(context, quantization, values.data, codes, values.size(),
           maximum.data);
  return QRT_OK;
}

static qrt_status quantize(Context &context, const qrt_tensor &weight,
                           int8_t *codes, float *scales) {
  int64_t columns = weight.shape[1];
  if (countElements(weight) == 0) {
    if (columns == 0 || context.onlyMeasures)
      return QRT_OK;
    return Matrix{context, scales, 1, columns}.fill(kSmallestWeightScale);
  }
  if (weight.dtype == QRT_F32 || columns > kMostXftColumns)
    return quantizeInSteps(context, weight, codes, scales);
  return weight.dtype == QRT_F16
             ? quantizeWithXft<float16>(context, weight, codes, scales)
             : quantizeWithXft<bfloat16>(context, weight, codes, scales);
}

#else

static qrt_status quantize(Context &context, const qrt_tensor &, int8_t *,
                           float *) {
  return context.refuse(
      QRT_UNSUPPORTED, "unimplemented in a build without XFT; build with an "
                       "XPU_SDK_ROOT that has libxft.so and xft/xdnn_plugin.h");
}

#endif // QRT_XPU_HAS_XFT

qrt_status qrt_xpu_weight_quantize(qrt_context *handle,
                                   const qrt_weight_quantize_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *codes,
                                   const qrt_tensor *scales) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(checkWeightQuantize(check, desc, weight, codes, scales));
    return quantize(context, *weight, dataOf<int8_t>(codes),
                    dataOf<float>(scales));
  };
  return runCall<Context>(handle, "weight_quantize", body);
}
