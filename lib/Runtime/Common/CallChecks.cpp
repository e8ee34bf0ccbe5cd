//===- CallChecks.cpp - Arguments of calls without weights ----------------===//

#include "Common/CallChecks.h"
#include "Common/Encoding.h"

#include <cinttypes>
#include <cmath>

using namespace qrt;

qrt_status qrt::checkNotNegative(const Checker &check, const char *name,
                                 int64_t value) {
  if (value >= 0)
    return QRT_OK;
  return check.reject("expected a non-negative %s, but got %" PRId64, name,
                      value);
}

/// Products are below 2^32, so this many of them fit int64.
static constexpr int64_t kMaxIntegerDepth = INT32_MAX;

/// Checks `rhs` against the checked `lhs`, and finds the product's N.
static qrt_status checkRhs(const Checker &check, const qrt_matmul_desc &desc,
                           const qrt_tensor &lhs, const qrt_tensor *rhs,
                           const qrt_tensor *output, int64_t &columns) {
  if (desc.rhs_layout & ~(QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX))
    return check.reject("expected a set of QRT_RHS flags, but got %d",
                        desc.rhs_layout);
  bool isTransposed = desc.rhs_layout & QRT_RHS_TRANSPOSED;
  bool isPrefix = desc.rhs_layout & QRT_RHS_PREFIX;
  int64_t depth = lhs.shape[2];
  QRT_TRY(check.tensor(
      "rhs", rhs,
      tensorType(desc.rhs.dtype,
                 {lhs.shape[0], isTransposed || isPrefix ? kAnyExtent : depth,
                  isTransposed ? depth : kAnyExtent})));
  columns = rhs->shape[isTransposed ? 1 : 2];
  if (isTransposed && isPrefix) {
    QRT_TRY(check.tensor("output", output,
                         tensorType(desc.epilogue.output.dtype,
                                    {lhs.shape[0], lhs.shape[1], kAnyExtent})));
    columns = output->shape[2];
  }
  int64_t needed = isTransposed ? columns : depth;
  if (rhs->shape[1] < needed)
    return check.reject("expected axis 1 of rhs to be at least %" PRId64
                        ", but got %s",
                        needed, TypeText(*rhs).text);
  return QRT_OK;
}

qrt_status qrt::checkMatmul(const Checker &check, const qrt_matmul_desc &desc,
                            const qrt_tensor *lhs, const qrt_tensor *rhs,
                            const qrt_tensor *residual,
                            const qrt_tensor *output) {
  QRT_TRY(check.encoding("lhs", desc.lhs));
  QRT_TRY(check.encoding("rhs", desc.rhs));
  QRT_TRY(check.epilogue(desc.epilogue));
  bool isInteger = desc.lhs.dtype != QRT_F32;
  if (isInteger != (desc.rhs.dtype != QRT_F32))
    return check.reject("expected the rhs encoding to be %s, but got %s",
                        isInteger ? "an integer one" : "f32",
                        typeName(desc.rhs.dtype));
  QRT_TRY(check.tensor(
      "lhs", lhs,
      tensorType(desc.lhs.dtype, {kAnyExtent, kAnyExtent, kAnyExtent})));
  int64_t columns = 0;
  QRT_TRY(checkRhs(check, desc, *lhs, rhs, output, columns));
  if (isInteger && lhs->shape[2] > kMaxIntegerDepth)
    return check.reject("expected an inner extent of at most %" PRId64
                        ", but got %" PRId64,
                        kMaxIntegerDepth, lhs->shape[2]);
  return check.results(
      desc.epilogue, residual, output,
      tensorType(QRT_NONE, {lhs->shape[0], lhs->shape[1], columns}));
}

static qrt_status checkBytes(const Checker &check, const char *name,
                             const qrt_tensor *tensor) {
  QRT_TRY(check.wellFormed(name, tensor));
  if (isByteType(tensor->dtype))
    return QRT_OK;
  return check.reject("expected %s to hold i8 or ui8, but got %s", name,
                      TypeText(*tensor).text);
}

qrt_status qrt::checkQuantize(const Checker &check,
                              const qrt_convert_desc &desc,
                              const qrt_tensor *input,
                              const qrt_tensor *output) {
  QRT_TRY(check.integerEncoding("output", desc.encoding));
  QRT_TRY(check.tensor("input", input, QRT_F32, 0));
  return check.tensor("output", output,
                      withElementType(*input, desc.encoding.dtype));
}

qrt_status qrt::checkDequantize(const Checker &check,
                                const qrt_convert_desc &desc,
                                const qrt_tensor *input,
                                const qrt_tensor *output) {
  QRT_TRY(check.integerEncoding("input", desc.encoding));
  QRT_TRY(check.tensor("input", input, desc.encoding.dtype, 0));
  return check.tensor("output", output, withElementType(*input, QRT_F32));
}

qrt_status qrt::checkQuantizeRows(const Checker &check, const qrt_tensor *input,
                                  const qrt_tensor *output,
                                  const qrt_tensor *rowScales) {
  QRT_TRY(check.tensor("input", input, QRT_F32, 1));
  QRT_TRY(check.tensor("output", output, withElementType(*input, QRT_I8)));
  qrt_tensor scalesType = withElementType(*input, QRT_F32);
  --scalesType.rank;
  return check.tensor("row scales", rowScales, scalesType);
}

qrt_status qrt::checkWeightQuantize(const Checker &check,
                                    const qrt_weight_quantize_desc *desc,
                                    const qrt_tensor *weight,
                                    const qrt_tensor *codes,
                                    const qrt_tensor *scales) {
  QRT_TRY(check.descriptor(desc));
  if (desc->algorithm != QRT_WEIGHT_ONLY_INT8)
    return check.unimplemented("algorithm", desc->algorithm,
                               "weight_only_int8");
  if (desc->group_size != 0 && desc->group_size != -1)
    return check.unimplemented("group size", desc->group_size,
                               "0 or -1, for one scale a column");
  QRT_TRY(check.floats("weight", weight));
  QRT_TRY(check.tensor("weight", weight,
                       tensorType(weight->dtype, {kAnyExtent, kAnyExtent})));
  QRT_TRY(check.tensor("codes", codes, withElementType(*weight, QRT_I8)));
  return check.tensor("scales", scales,
                      tensorType(QRT_F32, {weight->shape[1]}));
}

qrt_status qrt::checkLookup(const Checker &check, const qrt_tensor *input,
                            const qrt_tensor *table, const qrt_tensor *output) {
  QRT_TRY(checkBytes(check, "input", input));
  QRT_TRY(checkBytes(check, "table", table));
  QRT_TRY(checkBytes(check, "output", output));
  QRT_TRY(
      check.tensor("table", table, tensorType(table->dtype, {kTableBytes})));
  return check.tensor("output", output, withElementType(*input, output->dtype));
}

qrt_status qrt::checkAverage(const Checker &check,
                             const qrt_pool2d_desc &desc) {
  QRT_TRY(check.encoding("input", desc.input));
  QRT_TRY(check.encoding("output", desc.output));
  if (!std::isfinite(desc.divisor) || desc.divisor == 0)
    return check.reject("expected a finite, non-zero divisor, but got %g",
                        desc.divisor);
  return QRT_OK;
}

qrt_status qrt::checkPool(const Checker &check, const qrt_pool2d_desc &desc,
                          const qrt_tensor *input, const qrt_tensor *output,
                          qrt_dtype outputType, Geometry &geometry) {
  QRT_TRY(checkWindow(check, desc.window, 0));
  QRT_TRY(check.tensor("input", input,
                       tensorType(desc.input.dtype, {kAnyExtent, kAnyExtent,
                                                     kAnyExtent, kAnyExtent})));
  QRT_TRY(placeWindow(check, desc.window, *input, geometry));
  const Axis &y = geometry.y, &x = geometry.x;
  return check.tensor("output", output,
                      tensorType(outputType, {geometry.batch, y.output,
                                              x.output, geometry.channels}));
}

qrt_status qrt::checkInput(const Checker &check, const qrt_tensor *inputs,
                           int64_t index, const qrt_tensor *expected) {
  QRT_TRY(check.present("inputs", inputs));
  QRT_TRY(checkNotNegative(check, "index", index));
  if (!expected || expected->rank < 0 || expected->rank > QRT_MAX_RANK)
    return check.reject("expected a tensor type to compare the input with");
  return check.tensor(NumberedName("input", index).text, inputs + index,
                      *expected);
}

qrt_status qrt::bindOutput(const Checker &check, qrt_tensor *outputs,
                           int64_t index, const qrt_tensor *result) {
  QRT_TRY(check.present("outputs", outputs));
  QRT_TRY(checkNotNegative(check, "index", index));
  QRT_TRY(check.wellFormed("result", result));

  qrt_tensor &output = outputs[index];
  if (!output.data) {
    output = withElementType(*result, result->dtype);
    output.data = result->data;
    return QRT_OK;
  }
  return check.tensor(NumberedName("output", index).text, &output, *result);
}
