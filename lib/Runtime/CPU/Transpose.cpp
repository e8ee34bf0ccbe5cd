//===- Transpose.cpp - Swapping the last two axes -------------------------===//

#include "CPU/Context.h"

using namespace qrt;
using namespace qrt::cpu;

/// The lines that a block reads and writes stay in the L1 cache.
static constexpr int64_t kBlockSide = 64;

qrt_status qrt_cpu_transpose(qrt_context *handle, const qrt_tensor *input,
                             const qrt_tensor *output) {
  QRT_TRY(checkContext(handle, kCpuRuntime));
  Context &context = unwrap(handle);
  Checker check(context, "transpose");
  QRT_TRY(check.wellFormed("input", input));
  int64_t bytes = elementBytes(input->dtype);
  if (input->rank != 3 || bytes > kWordBytes)
    return check.reject(
        "expected an input of rank 3 with up to 32 bits an element, but got %s",
        TypeText(*input).text);
  int64_t batch = input->shape[0], rows = input->shape[1],
          columns = input->shape[2];
  QRT_TRY(check.tensor("output", output,
                       tensorType(input->dtype, {batch, columns, rows})));
  if (countElements(*input) == 0)
    return QRT_OK;

  int64_t down = divideCeil(rows, kBlockSide);
  int64_t blocks = down * divideCeil(columns, kBlockSide);
  constexpr double kCyclesPerElement = 0.3;
  double cycles = kCyclesPerElement * double(rows * columns) / double(blocks);
  context.runRanges(batch * blocks, cycles, [&](Range range) {
    for (int64_t index = range.begin; index < range.end; ++index) {
      int64_t start = index / blocks * rows * columns;
      int64_t row = index % blocks % down * kBlockSide;
      int64_t column = index % blocks / down * kBlockSide;
      context.kernels().transpose[bytes / 2](
          {dataOf(input) + (start + row * columns + column) * bytes,
           dataOf(output) + (start + column * rows + row) * bytes,
           std::min(kBlockSide, rows - row),
           std::min(kBlockSide, columns - column), columns, rows});
    }
  });
  return QRT_OK;
}
