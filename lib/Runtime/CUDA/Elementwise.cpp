//===- Elementwise.cpp - Conversion calls ---------------------------------===//

#include "CUDA/Kernels/Convert.h"
#include "Common/CallChecks.h"

using namespace qrt;
using namespace qrt::cuda;

qrt_status qrt_cuda_quantize(qrt_context *handle, const qrt_convert_desc *given,
                             const qrt_tensor *input,
                             const qrt_tensor *output) {
  return runCall<Context>(
      handle, "quantize", [&](Context &context, const Checker &check) {
        qrt_convert_desc desc;
        QRT_TRY(check.read(given, desc));
        QRT_TRY(checkQuantize(check, desc, input, output));
        return quantize(context, dataOf<float>(input), output->data,
                        countElements(*input),
                        makeEncoder(desc.encoding, desc.rounding));
      });
}

qrt_status qrt_cuda_dequantize(qrt_context *handle,
                               const qrt_convert_desc *given,
                               const qrt_tensor *input,
                               const qrt_tensor *output) {
  return runCall<Context>(
      handle, "dequantize", [&](Context &context, const Checker &check) {
        qrt_convert_desc desc;
        QRT_TRY(check.read(given, desc));
        QRT_TRY(checkDequantize(check, desc, input, output));
        return dequantize(context, input->data, dataOf<float>(output),
                          countElements(*input), makeDecoder(desc.encoding));
      });
}

qrt_status qrt_cuda_quantize_rows(qrt_context *handle, const qrt_tensor *input,
                                  const qrt_tensor *output,
                                  const qrt_tensor *rowScales) {
  return runCall<Context>(
      handle, "quantize_rows", [&](Context &context, const Checker &check) {
        QRT_TRY(checkQuantizeRows(check, input, output, rowScales));
        return quantizeRows(context, dataOf<float>(input), output->data,
                            dataOf<float>(rowScales), countElements(*rowScales),
                            input->shape[input->rank - 1]);
      });
}

qrt_status qrt_cuda_weight_quantize(qrt_context *handle,
                                    const qrt_weight_quantize_desc *desc,
                                    const qrt_tensor *weight,
                                    const qrt_tensor *codes,
                                    const qrt_tensor *scales) {
  return runCall<Context>(
      handle, "weight_quantize", [&](Context &context, const Checker &check) {
        QRT_TRY(checkWeightQuantize(check, desc, weight, codes, scales));
        return quantizeColumns(context, *weight, codes->data,
                               dataOf<float>(scales));
      });
}

qrt_status qrt_cuda_lookup(qrt_context *handle, const qrt_tensor *input,
                           const qrt_tensor *table, const qrt_tensor *output) {
  return runCall<Context>(
      handle, "lookup", [&](Context &context, const Checker &check) {
        QRT_TRY(checkLookup(check, input, table, output));
        return lookup(context, input->data, dataOf<uint8_t>(table),
                      output->data, countElements(*input));
      });
}
