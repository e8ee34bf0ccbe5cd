//===- Dense.cpp - Linear layers and convolutions -------------------------===//

#include "CUDA/Kernels/Windows.h"
#include "CUDA/Layer.h"
#include "CUDA/Product.h"

using namespace qrt;
using namespace qrt::cuda;

/// Computes `layer` on checked tensors. Its groups are a batch of products.
static qrt_status runDense(Context &context, const Layer &layer,
                           const Geometry &geometry, const qrt_tensor &input,
                           const qrt_tensor *rowScales,
                           const qrt_tensor *residual,
                           const qrt_tensor &output) {
  if (countElements(output) == 0)
    return QRT_OK;
  const LayerSpec &spec = layer.spec;
  Results results = makeResults(spec, residual, &output);
  if (layer.isDepthwise)
    return convolveDepthwise(
        context,
        {geometry, input.data, input.dtype, makeDecoder(spec.input), results},
        layer.weights.data(), layer.terms(), layer.fitsInt32);

  Operand lhs;
  lhs.data = input.data;
  lhs.dtype = input.dtype;
  lhs.zeroPoint = spec.isInteger() ? spec.input.zero_point : 0;
  lhs.batch = spec.groups;
  lhs.rows = geometry.outputPixels();
  lhs.channels = lhs.batchStride = spec.inputChannels / spec.groups;
  lhs.pixelStride = spec.inputChannels;
  lhs.y = geometry.y;
  lhs.x = geometry.x;

  int64_t columns = spec.outputChannels / spec.groups;
  WorkspacePlan plan;
  Product product(context, lhs, {columns, layer.planes, 0, layer.fitsInt32},
                  plan);
  char *workspace = nullptr;
  QRT_TRY(context.reserve(plan, workspace));
  if (context.onlyMeasures)
    return QRT_OK;

  FinishJob job;
  job.terms = layer.terms();
  job.rowScales = dataOf<float>(rowScales);
  job.results = results;
  job.termBatchStride = job.outputBatchStride = columns;
  job.outputRowStride = spec.outputChannels;
  return product.run(context, workspace, layer.weights.data(), job);
}

qrt_status qrt_cuda_linear_prepare(qrt_context *handle,
                                   const qrt_linear_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *scales,
                                   const qrt_tensor *bias, qrt_layer **result) {
  return prepareLayer(
      handle, "linear", result,
      [&](Context &context, const Checker &check, Layer &layer) {
        QRT_TRY(
            checkLinearPrepare(check, desc, weight, scales, bias, layer.spec));
        return uploadDense(context, *weight, scales, bias, layer);
      });
}

qrt_status qrt_cuda_linear(qrt_context *handle, const qrt_layer *prepared,
                           const qrt_tensor *input, const qrt_tensor *rowScales,
                           const qrt_tensor *residual,
                           const qrt_tensor *output) {
  return runCall(handle, "linear", [&](Context &context, const Checker &check) {
    const Layer *layer = nullptr;
    QRT_TRY(
        castLayer(context, check, prepared, LayerSpec::Kind::Linear, layer));
    Geometry geometry;
    QRT_TRY(checkLinear(check, layer->spec, input, rowScales, residual, output,
                        geometry));
    return runDense(context, *layer, geometry, *input, rowScales, residual,
                    *output);
  });
}

qrt_status qrt_cuda_conv2d_prepare(qrt_context *handle,
                                   const qrt_conv2d_desc *desc,
                                   const qrt_tensor *weight,
                                   const qrt_tensor *scales,
                                   const qrt_tensor *bias, qrt_layer **result) {
  return prepareLayer(
      handle, "conv2d", result,
      [&](Context &context, const Checker &check, Layer &layer) {
        QRT_TRY(
            checkConv2dPrepare(check, desc, weight, scales, bias, layer.spec));
        return uploadDense(context, *weight, scales, bias, layer);
      });
}

qrt_status qrt_cuda_conv2d(qrt_context *handle, const qrt_layer *prepared,
                           const qrt_tensor *input, const qrt_tensor *residual,
                           const qrt_tensor *output) {
  return runCall(handle, "conv2d", [&](Context &context, const Checker &check) {
    const Layer *layer = nullptr;
    QRT_TRY(
        castLayer(context, check, prepared, LayerSpec::Kind::Conv2d, layer));
    Geometry geometry;
    QRT_TRY(checkConv2d(check, layer->spec, input, residual, output, geometry));
    return runDense(context, *layer, geometry, *input, nullptr, residual,
                    *output);
  });
}
