//===- CallChecks.cpp - Arguments of calls without weights ----------------===//

#include "Common/CallChecks.h"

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
static qrt_status checkRhs(const Checker &check, const Matmul &matmul,
                           int64_t &columns) {
  const auto &[lhs, rhs, residual, output, desc] = matmul;
  if (desc.rhs_layout & ~(QRT_RHS_TRANSPOSED | QRT_RHS_PREFIX))
    return check.reject("expected a set of QRT_RHS flags, but got %d",
                        desc.rhs_layout);
  bool isTransposed = matmul.isTransposed();
  bool isPrefix = desc.rhs_layout & QRT_RHS_PREFIX;
  int64_t depth = matmul.depth();
  QRT_TRY(check.tensor("rhs", rhs, desc.rhs.dtype,
                       {matmul.batch(),
                        isTransposed || isPrefix ? kAnyExtent : depth,
                        isTransposed ? depth : kAnyExtent}));
  columns = rhs->shape[isTransposed ? 1 : 2];
  if (isTransposed && isPrefix) {
    QRT_TRY(check.tensor("output", output, desc.epilogue.output.dtype,
                         {matmul.batch(), matmul.rows(), kAnyExtent}));
    columns = output->shape[2];
  }
  int64_t needed = isTransposed ? columns : depth;
  if (rhs->shape[1] < needed)
    return check.reject("expected axis 1 of rhs to be at least %" PRId64
                        ", but got %s",
                        needed, TypeText(*rhs).text);
  return QRT_OK;
}

qrt_status qrt::checkMatmul(const Checker &check, const qrt_matmul_desc *given,
                            Matmul &matmul) {
  auto &[lhs, rhs, residual, output, desc] = matmul;
  QRT_TRY(check.read(given, desc, &desc.epilogue));
  QRT_TRY(check.encoding("lhs", desc.lhs));
  QRT_TRY(check.encoding("rhs", desc.rhs));
  QRT_TRY(check.epilogue(desc.epilogue));
  bool isInteger = desc.lhs.dtype != QRT_F32;
  if (isInteger != (desc.rhs.dtype != QRT_F32))
    return check.reject("expected the rhs encoding to be %s, but got %s",
                        isInteger ? "an integer one" : "f32",
                        typeName(desc.rhs.dtype));
  QRT_TRY(check.tensor("lhs", lhs, desc.lhs.dtype,
                       {kAnyExtent, kAnyExtent, kAnyExtent}));
  int64_t columns = 0;
  QRT_TRY(checkRhs(check, matmul, columns));
  if (isInteger && lhs->shape[2] > kMaxIntegerDepth)
    return check.reject("expected an inner extent of at most %" PRId64
                        ", but got %" PRId64,
                        kMaxIntegerDepth, lhs->shape[2]);
  return check.results(
      desc.epilogue, residual, output,
      tensorType(QRT_NONE, {lhs->shape[0], lhs->shape[1], columns}));
}

qrt_status qrt::checkWeightQuantize(const Checker &check,
                                    const qrt_weight_quantize_desc *desc,
                                    const qrt_tensor *weight,
                                    const qrt_tensor *codes,
                                    const qrt_tensor *scales) {
  QRT_TRY(check.descriptor(desc));
  if (desc->algorithm != QRT_WEIGHT_ONLY_INT8)
    return check.context.refuse(
        QRT_UNSUPPORTED,
        "algorithm %d is unimplemented; expected weight_only_int8",
        desc->algorithm);
  if (desc->group_size != 0 && desc->group_size != -1)
    return check.context.refuse(QRT_UNSUPPORTED,
                                "group size %d is unimplemented; "
                                "expected 0 or -1, for one scale a column",
                                desc->group_size);
  QRT_TRY(check.floats("weight", weight));
  QRT_TRY(
      check.tensor("weight", weight, weight->dtype, {kAnyExtent, kAnyExtent}));
  QRT_TRY(check.tensor("codes", codes, withElementType(*weight, QRT_I8)));
  return check.tensor("scales", scales, QRT_F32, {weight->shape[1]});
}

qrt_status qrt::checkPooling(const Checker &check, const qrt_pool2d_desc *given,
                             Pooling &pooling) {
  auto &[isAverage, input, output, desc, geometry] = pooling;
  QRT_TRY(check.read(given, desc));
  QRT_TRY(check.encoding("input", desc.input));
  if (!isAverage)
    desc.output = desc.input;
  QRT_TRY(check.encoding("output", desc.output));
  if (isAverage && (!std::isfinite(desc.divisor) || desc.divisor == 0))
    return check.reject("expected a finite, non-zero divisor, but got %g",
                        desc.divisor);
  QRT_TRY(checkWindow(check, desc.window, 0));
  QRT_TRY(check.tensor("input", input, desc.input.dtype,
                       {kAnyExtent, kAnyExtent, kAnyExtent, kAnyExtent}));
  QRT_TRY(placeWindow(check, desc.window, *input, geometry));
  const Axis &y = geometry.y, &x = geometry.x;
  return check.tensor("output", output, desc.output.dtype,
                      {geometry.batch, y.output, x.output, geometry.channels});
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
