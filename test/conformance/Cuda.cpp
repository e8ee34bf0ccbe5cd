//===- Cuda.cpp - The CUDA runtime under the conformance suite ------------===//

#include "qrt/cuda.h"
#include "Common/Tensor.h"
#include "Target.h"

static qrt_status copy(qrt_context *context, const qrt_tensor *source,
                       const qrt_tensor *target) {
  return qrt_cuda_copy(context, target->data, source->data,
                       qrt::countElements(*source) *
                           qrt::elementBytes(source->dtype));
}

qrt::test::Target qrt::test::describeTarget() {
  Target target;
  target.calls = QRT_LAYER_CALLS_OF(qrt_cuda);
  target.create = qrt_cuda_context_create;
  target.synchronize = qrt_cuda_synchronize;
  target.upload = target.download = copy;
  target.moe = qrt_cuda_moe;
  target.weightQuantize = qrt_cuda_weight_quantize;
  target.abilities = kEverything;
  // A packed layer rounds its input and its weights.
  target.floatError = 3 * kF16Roundoff;
  return target;
}
