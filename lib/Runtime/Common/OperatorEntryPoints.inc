//===- OperatorEntryPoints.inc - Calls beside the layers --------*- C++ -*-===//
//
// More calls like those of EntryPoints.inc, for a runtime that computes every
// operator of a model. They need what CPU/Operators.h declares for the CPU, and
// PackedLayer::readRows.
//
//===----------------------------------------------------------------------===//

#include "Common/CallChecks.h"
#include "Common/Encoding.h"

qrt_status QRT_CALL(matmul)(qrt_context *handle, const qrt_matmul_desc *desc,
                            const qrt_tensor *lhs, const qrt_tensor *rhs,
                            const qrt_tensor *residual,
                            const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    Matmul matmul = {lhs, rhs, residual, output};
    QRT_TRY(checkMatmul(check, desc, matmul));
    return countElements(*output) == 0 ? QRT_OK : runMatmul(context, matmul);
  };
  return runCall<Context>(handle, "matmul", body);
}

static qrt_status callPooling(qrt_context *handle, const char *name,
                              const qrt_pool2d_desc *desc, Pooling pooling) {
  return runCall<Context>(handle, name,
                          [&](Context &context, const Checker &check) {
                            QRT_TRY(checkPooling(check, desc, pooling));
                            return runPooling(context, pooling);
                          });
}

qrt_status QRT_CALL(max_pool2d)(qrt_context *handle,
                                const qrt_pool2d_desc *desc,
                                const qrt_tensor *input,
                                const qrt_tensor *output) {
  return callPooling(handle, "max_pool2d", desc,
                     {/*isAverage=*/false, input, output});
}

qrt_status QRT_CALL(avg_pool2d)(qrt_context *handle,
                                const qrt_pool2d_desc *desc,
                                const qrt_tensor *input,
                                const qrt_tensor *output) {
  return callPooling(handle, "avg_pool2d", desc,
                     {/*isAverage=*/true, input, output});
}

qrt_status QRT_CALL(quantize)(qrt_context *handle,
                              const qrt_convert_desc *given,
                              const qrt_tensor *input,
                              const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    qrt_convert_desc desc;
    QRT_TRY(check.read(given, desc));
    QRT_TRY(check.integerEncoding("output", desc.encoding));
    QRT_TRY(check.holds("input", input, QRT_F32, 0));
    QRT_TRY(check.tensor("output", output,
                         withElementType(*input, desc.encoding.dtype)));
    return quantize(context, dataOf<float>(input), dataOf(output),
                    countElements(*input),
                    makeEncoder(desc.encoding, desc.rounding));
  };
  return runCall<Context>(handle, "quantize", body);
}

qrt_status QRT_CALL(dequantize)(qrt_context *handle,
                                const qrt_convert_desc *given,
                                const qrt_tensor *input,
                                const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    qrt_convert_desc desc;
    QRT_TRY(check.read(given, desc));
    QRT_TRY(check.integerEncoding("input", desc.encoding));
    QRT_TRY(check.holds("input", input, desc.encoding.dtype, 0));
    QRT_TRY(check.tensor("output", output, withElementType(*input, QRT_F32)));
    return dequantize(context, dataOf(input), dataOf<float>(output),
                      countElements(*input), makeDecoder(desc.encoding));
  };
  return runCall<Context>(handle, "dequantize", body);
}

qrt_status QRT_CALL(quantize_rows)(qrt_context *handle, const qrt_tensor *input,
                                   const qrt_tensor *output,
                                   const qrt_tensor *rowScales) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(check.holds("input", input, QRT_F32, 1));
    QRT_TRY(check.tensor("output", output, withElementType(*input, QRT_I8)));
    QRT_TRY(check.tensor("row scales", rowScales, perRow(*input, QRT_F32)));
    return quantizeRows(context, dataOf<float>(input), dataOf(output),
                        dataOf<float>(rowScales), countElements(*rowScales),
                        input->shape[input->rank - 1]);
  };
  return runCall<Context>(handle, "quantize_rows", body);
}

qrt_status QRT_CALL(weight_quantize)(qrt_context *handle,
                                     const qrt_weight_quantize_desc *desc,
                                     const qrt_tensor *weight,
                                     const qrt_tensor *codes,
                                     const qrt_tensor *scales) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(checkWeightQuantize(check, desc, weight, codes, scales));
    return quantizeColumns(context, *weight, dataOf(codes),
                           dataOf<float>(scales));
  };
  return runCall<Context>(handle, "weight_quantize", body);
}

static qrt_status checkHoldsBytes(const Checker &check, const char *name,
                                  const qrt_tensor *tensor) {
  QRT_TRY(check.wellFormed(name, tensor));
  if (isByteType(tensor->dtype))
    return QRT_OK;
  return check.reject("expected %s to hold i8 or ui8, but got %s", name,
                      TypeText(*tensor).text);
}

qrt_status QRT_CALL(lookup)(qrt_context *handle, const qrt_tensor *input,
                            const qrt_tensor *table, const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check) {
    QRT_TRY(checkHoldsBytes(check, "input", input));
    QRT_TRY(checkHoldsBytes(check, "table", table));
    QRT_TRY(checkHoldsBytes(check, "output", output));
    QRT_TRY(check.tensor("table", table, table->dtype, {kTableBytes}));
    QRT_TRY(
        check.tensor("output", output, withElementType(*input, output->dtype)));
    return lookup(context, dataOf(input), dataOf<uint8_t>(table),
                  dataOf(output), countElements(*input));
  };
  return runCall<Context>(handle, "lookup", body);
}

qrt_status QRT_CALL(packed_rows)(qrt_context *handle, const qrt_layer *prepared,
                                 const qrt_tensor *indices,
                                 const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    QRT_TRY(check.holds("indices", indices, QRT_I64, 0));
    if (indices->rank == QRT_MAX_RANK)
      return check.reject("expected indices to have a rank below %d",
                          QRT_MAX_RANK);
    qrt_tensor type = withElementType(*indices, QRT_F32);
    type.shape[type.rank++] = layer.spec.inputChannels;
    QRT_TRY(check.tensor("output", output, type));
    return layer.readRows(context, dataOf<int64_t>(indices), *output);
  };
  return runLayerCall<Context, PackedLayer>(handle, "packed_rows", prepared,
                                            Kind::Packed, body);
}

qrt_status QRT_CALL(reconstruct)(qrt_context *handle, const qrt_layer *prepared,
                                 const qrt_tensor *output) {
  auto body = [&](Context &context, const Checker &check, const auto &layer) {
    QRT_TRY(
        check.tensor("output", output, QRT_F32,
                     {layer.spec.outputChannels, layer.spec.inputChannels}));
    return layer.readRows(context, /*indices=*/nullptr, *output);
  };
  return runLayerCall<Context, PackedLayer>(handle, "reconstruct", prepared,
                                            Kind::Packed, body);
}
