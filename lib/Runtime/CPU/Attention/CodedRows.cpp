//===- CodedRows.cpp - Rows of a quantized key-value cache ----------------===//

#include "CPU/Attention/CodedRows.h"
#include "CPU/Context.h"

#include <cinttypes>
#include <cmath>

using namespace qrt;
using namespace qrt::cpu;

qrt_status qrt::cpu::checkCodedRow(const Checker &check, int32_t bits,
                                   int64_t width) {
  if (bits != 4 && bits != 8)
    return check.reject("expected coded rows of 4 or 8 bits, but got %d", bits);
  if (width <= 0 || width % 2 != 0)
    return check.reject("expected a coded row to hold a positive, even count "
                        "of numbers, but got %" PRId64,
                        width);
  return QRT_OK;
}

/// Keeps the top four bits of each 8-bit code, and returns the scale under
/// which the error is orthogonal to `row`. The scale of least error would
/// shrink every key, and with it the scores that matter most.
static float narrowCodes(const float *row, const int8_t *wide, int64_t width,
                         char *codes) {
  double energy = 0, overlap = 0;
  for (int64_t index = 0; index < width; index += 2) {
    int low = wide[index] >> 4, high = wide[index + 1] >> 4;
    codes[index / 2] = char((low & 15) | (high & 15) << 4);
    double first = row[index], second = row[index + 1];
    energy += first * first + second * second;
    overlap += first * (2 * low + 1) + second * (2 * high + 1);
  }
  return energy == 0 ? 0 : float(energy / overlap);
}

qrt_status qrt_cpu_encode_rows(qrt_context *handle,
                               const qrt_coded_rows_desc *desc,
                               const qrt_tensor *input,
                               const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "encode_rows");
  QRT_TRY(check.descriptor(desc));
  QRT_TRY(check.holds("input", input, QRT_F32, /*minRank=*/1));
  int64_t width = input->shape[input->rank - 1];
  QRT_TRY(checkCodedRow(check, desc->bits, width));
  int64_t codeBytes = width * desc->bits / 8;
  qrt_tensor expected = withElementType(*input, QRT_I8);
  expected.shape[expected.rank - 1] = codeBytes + kRowScaleBytes;
  QRT_TRY(check.tensor("output", output, expected));

  constexpr double kCyclesPerElement = 2;
  Range rows = {0, countElements(*input, /*skipped=*/1)};
  int parts = context.threadsFor(countElements(*input) * kCyclesPerElement);
  int64_t scratchBytes = roundUp(width * (kWordBytes + 1), kCacheLine);
  QRT_TRY(context.workspace.reserve(context,
                                    saturatingProduct({parts, scratchBytes})));
  context.runParts(parts, [&](int part) {
    char *scratch = context.workspace.data() + part * scratchBytes;
    auto *rotated = reinterpret_cast<float *>(scratch);
    char *wide = scratch + width * kWordBytes;
    Range own = rows.part(part, parts);
    for (int64_t row = own.begin; row < own.end; ++row) {
      char *codes = static_cast<char *>(output->data) +
                    row * (codeBytes + kRowScaleBytes);
      context.kernels().attention.rotateRow(
          static_cast<const float *>(input->data) + row * width, rotated, width,
          1);
      float scale = 0;
      context.kernels().quantizeRows(
          rotated, 1, width, desc->bits == 8 ? codes : wide, width, &scale);
      if (desc->bits == 4)
        scale = narrowCodes(rotated, reinterpret_cast<int8_t *>(wide), width,
                            codes);
      std::memcpy(codes + codeBytes, &scale, kRowScaleBytes);
    }
  });
  return QRT_OK;
}
