//===- Attention.cpp - The entry point of attention -----------------------===//

#include "CPU/Attention/Attention.h"
#include "CPU/Attention/CodedRows.h"

#include <cinttypes>
#include <cmath>

using namespace qrt;
using namespace qrt::cpu;

void qrt::cpu::readRowScales(const StoredRows &rows, float *scales) {
  const char *end = rows.data + rows.stride;
  for (int64_t row = 0; row < rows.count; ++row)
    std::memcpy(scales + row, end + row * rows.stride - kRowScaleBytes,
                kRowScaleBytes);
}

const float *Attention::prepareQueries(int64_t matrix, Range range,
                                       float *scratch) const {
  int64_t width = keys.width;
  const auto *own =
      reinterpret_cast<const float *>(queryRows(matrix, range).data);
  if (!keys.isCoded())
    return own;
  for (int64_t row = 0; row < range.size(); ++row)
    kernels.attention.rotateRow(own + row * width, scratch + row * width, width,
                                1.0f / float(hadamardOrder(width)));
  return scratch;
}

void Attention::writeOutput(int64_t matrix, int64_t row, float *sums,
                            float total) const {
  int64_t width = values.width;
  char *target =
      output + (matrix * rows + row) * width * elementBytes(desc.output.dtype);
  bool isFloat = desc.output.dtype == QRT_F32;
  float *results = isFloat ? reinterpret_cast<float *>(target) : sums;
  // The sum over no keys is 0, whereas hidden keys alone give 0 / 0.
  float factor = length == 0 ? 0 : 1 / total;
  if (values.isCoded())
    kernels.attention.rotateRow(sums, results, width,
                                factor / float(hadamardOrder(width)));
  else
    for (int64_t column = 0; column < width; ++column)
      results[column] = sums[column] * factor;
  if (!isFloat)
    kernels.quantize(results, target, width, encoder);
}

static qrt_status checkSettings(const Checker &check,
                                const qrt_attention_desc &desc) {
  if (!std::isfinite(desc.scale))
    return check.reject("expected a finite scale, but got %g", desc.scale);
  if (desc.cap != 0 && !(std::isnormal(desc.cap) && desc.cap > 0))
    return check.reject("expected a cap of 0, or a positive one, but got %g",
                        desc.cap);
  if (!(desc.hidden <= kReplacingBias))
    return check.reject("expected hidden to be at most -1e30, but got %g",
                        desc.hidden);
  for (int32_t repeats :
       {desc.bias_repeats[0], desc.bias_repeats[1], desc.bounds_repeats})
    if (repeats < 0)
      return check.reject("expected no negative repeats, but got %d", repeats);
  if (desc.product_bits != 0 && desc.product_bits != 8)
    return check.reject("expected product_bits of 0 or 8, but got %d",
                        desc.product_bits);
  return check.encoding("output", desc.output);
}

static qrt_status readRowMatrices(const Checker &check, const char *name,
                                  const qrt_tensor *tensor, int32_t bits,
                                  const Attention &call,
                                  RowMatrices &matrices) {
  int64_t batch = call.batch;
  matrices.isPlain = call.hasIntegers();
  QRT_TRY(matrices.isPlain ? check.holds(name, tensor, QRT_I8, /*minRank=*/3)
                           : check.wellFormed(name, tensor));
  qrt_dtype dtype = tensor->dtype;
  if (tensor->rank != 3 ||
      (dtype != QRT_F32 && dtype != QRT_F16 && dtype != QRT_I8))
    return check.reject("expected %s of rank 3 in f32, f16 or i8, but got %s",
                        name, TypeText(*tensor).text);
  int64_t count = tensor->shape[0];
  if (batch != 0 && (count == 0 || batch % count != 0))
    return check.reject("expected axis 0 of %s to divide %" PRId64
                        ", but got %s",
                        name, batch, TypeText(*tensor).text);
  matrices.data = static_cast<const char *>(tensor->data);
  matrices.format = dtype == QRT_F32 ? kFloatRows : kHalfRows;
  matrices.width = tensor->shape[2];
  matrices.stride = matrices.width * elementBytes(dtype);
  matrices.capacity = tensor->shape[1];
  matrices.sharers = batch == 0 ? 1 : batch / count;
  if (dtype != QRT_I8)
    return QRT_OK;
  matrices.format = kByteRows;
  if (matrices.isPlain)
    return QRT_OK;
  if (bits == 4)
    matrices.format = kNibbleRows;
  matrices.width = (matrices.stride - kRowScaleBytes) * (bits == 4 ? 2 : 1);
  return checkCodedRow(check, bits, matrices.width);
}

static qrt_status readQueries(const Checker &check, const qrt_tensor *queries,
                              Attention &call) {
  QRT_TRY(check.wellFormed("queries", queries));
  if (queries->dtype == QRT_I8 || queries->dtype == QRT_U8)
    call.queryType = queries->dtype;
  QRT_TRY(check.holds("queries", queries, call.queryType, /*minRank=*/3));
  call.batch = queries->shape[0];
  call.rows = queries->shape[1];
  call.queries = static_cast<const char *>(queries->data);
  if (!call.hasIntegers()) {
    call.desc.query_zero_point = 0;
    return QRT_OK;
  }
  if (queries->shape[2] > kDeepestIntegerKeys)
    return check.reject("expected integer queries of up to %" PRId64
                        " numbers, but got %s",
                        kDeepestIntegerKeys, TypeText(*queries).text);
  int32_t lowest = call.queryType == QRT_I8 ? INT8_MIN : 0;
  return check.encoding("queries and values",
                        {call.queryType, call.desc.value_scale,
                         call.desc.query_zero_point, lowest,
                         lowest + UINT8_MAX});
}

/// Checks the biases and the bounds, and finds the number of keys.
static qrt_status readMask(const Checker &check, Attention &call) {
  auto hasMatrices = [&](const char *name, const qrt_tensor &tensor) {
    return tensor.shape[0] != 0 || call.batch == 0
               ? QRT_OK
               : check.reject("expected %s to have a matrix, but got %s", name,
                              TypeText(tensor).text);
  };
  call.length = kAnyExtent;
  for (const qrt_tensor *bias : call.biases) {
    if (!bias)
      continue;
    QRT_TRY(check.holds("bias", bias, QRT_F32, /*minRank=*/3));
    int64_t rows = bias->shape[1] == 1 ? 1 : call.rows;
    QRT_TRY(check.tensor("bias", bias,
                         tensorType(QRT_F32, {kAnyExtent, rows, call.length})));
    QRT_TRY(hasMatrices("bias", *bias));
    call.length = bias->shape[2];
  }
  if (call.length == kAnyExtent)
    call.length = call.keys.capacity;
  if (call.length > std::min(call.keys.capacity, call.values.capacity) ||
      (!call.biases[0] && !call.biases[1] &&
       call.values.capacity != call.length))
    return check.reject("expected %" PRId64 " keys and values, but got %" PRId64
                        " and %" PRId64,
                        call.length, call.keys.capacity, call.values.capacity);
  if (!call.bounds)
    return QRT_OK;
  QRT_TRY(check.tensor("bounds", call.bounds,
                       tensorType(QRT_I64, {kAnyExtent, call.rows, 2})));
  return hasMatrices("bounds", *call.bounds);
}

qrt_status qrt_cpu_attention(qrt_context *handle,
                             const qrt_attention_desc *given,
                             const qrt_tensor *queries, const qrt_tensor *keys,
                             const qrt_tensor *values, const qrt_tensor *bias,
                             const qrt_tensor *secondBias,
                             const qrt_tensor *bounds,
                             const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "attention");
  Attention call = {context.kernels(),  {},     0,       0, 0, nullptr, {}, {},
                    {bias, secondBias}, bounds, nullptr, {}};
  const qrt_attention_desc &desc = call.desc;
  QRT_TRY(check.read(given, call.desc));
  QRT_TRY(checkSettings(check, desc));
  QRT_TRY(readQueries(check, queries, call));
  QRT_TRY(readRowMatrices(check, "keys", keys, desc.key_bits, call, call.keys));
  QRT_TRY(readRowMatrices(check, "values", values, desc.value_bits, call,
                          call.values));
  QRT_TRY(check.tensor(
      "queries", queries,
      tensorType(call.queryType, {call.batch, call.rows, call.keys.width})));
  QRT_TRY(readMask(check, call));
  QRT_TRY(check.tensor("output", output,
                       tensorType(desc.output.dtype,
                                  {call.batch, call.rows, call.values.width})));
  if (countElements(*output) == 0)
    return QRT_OK;
  call.output = static_cast<char *>(output->data);
  call.encoder = makeEncoder(desc.output, desc.rounding);

  // The tokens after a prompt must not allocate, as fewer rows or as more keys.
  QRT_TRY(context.workspace.reserve(context,
                                    std::max(fewQueriesBytes(context, call),
                                             manyQueriesBytes(context, call))));
  if (call.rows <= kFewQueries && !call.hasIntegers())
    attendFewQueries(context, call);
  else
    attendManyQueries(context, call);
  return QRT_OK;
}
