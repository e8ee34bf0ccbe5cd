//===- Pool.cpp - Pooling calls -------------------------------------------===//

#include "CUDA/Kernels/Windows.h"
#include "Common/CallChecks.h"

#include <cmath>

using namespace qrt;
using namespace qrt::cuda;

/// Checks the window and the tensors, and fills `job`.
static qrt_status makeJob(const Checker &check, const qrt_pool2d_desc &desc,
                          const qrt_tensor *input, const qrt_tensor *output,
                          const qrt_encoding &result, WindowJob &job) {
  QRT_TRY(checkPool(check, desc, input, output, result.dtype, job.geometry));
  job.input = input->data;
  job.inputType = input->dtype;
  job.decoder = makeDecoder(desc.input);
  job.results = {makeEpilogue({{}, -INFINITY, INFINITY, result}, desc.rounding),
                 nullptr, dataOf(output)};
  return QRT_OK;
}

qrt_status qrt_cuda_max_pool2d(qrt_context *handle,
                               const qrt_pool2d_desc *given,
                               const qrt_tensor *input,
                               const qrt_tensor *output) {
  return runCall<Context>(
      handle, "max_pool2d", [&](Context &context, const Checker &check) {
        qrt_pool2d_desc desc;
        QRT_TRY(check.read(given, desc));
        QRT_TRY(check.encoding("input", desc.input));
        WindowJob job;
        QRT_TRY(makeJob(check, desc, input, output, desc.input, job));
        return maxPool(context, job);
      });
}

qrt_status qrt_cuda_avg_pool2d(qrt_context *handle,
                               const qrt_pool2d_desc *given,
                               const qrt_tensor *input,
                               const qrt_tensor *output) {
  return runCall<Context>(
      handle, "avg_pool2d", [&](Context &context, const Checker &check) {
        qrt_pool2d_desc desc;
        QRT_TRY(check.read(given, desc));
        QRT_TRY(checkAverage(check, desc));
        WindowJob job;
        QRT_TRY(makeJob(check, desc, input, output, desc.output, job));
        return averagePool(context, job, desc.divisor);
      });
}
