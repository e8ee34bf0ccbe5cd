//===- Dense.cpp - Linear layers and convolutions -------------------------===//

#include "CUDA/Kernels/Windows.h"
#include "CUDA/Layer.h"
#include "CUDA/Product.h"

using namespace qrt;
using namespace qrt::cuda;

/// The groups are a batch of products.
qrt_status Layer::runConv2d(Context &context, const LayerCall &call) const {
  if (countElements(*call.output) == 0)
    return QRT_OK;
  const qrt_tensor &input = *call.input;
  const Geometry &geometry = call.geometry;
  Results results = makeResults(spec, call.residual, call.output);
  if (isDepthwise)
    return convolveDepthwise(
        context,
        {geometry, input.data, input.dtype, makeDecoder(spec.input), results},
        weights.data(), terms(), fitsInt32);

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
  Product product(context, lhs, {columns, planes, 0, fitsInt32}, plan);
  char *workspace = nullptr;
  QRT_TRY(context.reserve(plan, workspace));
  if (context.onlyMeasures)
    return QRT_OK;

  FinishJob job;
  job.terms = terms();
  job.rowScales = dataOf<float>(call.rowScales);
  job.results = results;
  job.termBatchStride = job.outputBatchStride = columns;
  job.outputRowStride = spec.outputChannels;
  return product.run(context, workspace, weights.data(), job);
}
