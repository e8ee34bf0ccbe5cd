//===- RightOperand.cpp - The right matrix of a matmul --------------------===//
//
// sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w - zw) - zw * sum(x). The
// second term is the correction by column and the third that by row, which
// vanishes if packing subtracts zw.
//
//===----------------------------------------------------------------------===//

#include "CPU/RightOperand.h"
#include "CPU/Encoding.h"

using namespace qrt;
using namespace qrt::cpu;

/// Whether an integer product provably fits int32 and is one plane.
static bool hasInt32Sums(const qrt_matmul_desc &desc, int64_t depth) {
  return isByteType(desc.rhs.dtype) &&
         depth <= INT32_MAX /
                      (largestCentered(desc.lhs) * largestCentered(desc.rhs));
}

Packing qrt::cpu::chooseMatrixPacking(const Kernels &kernels,
                                      const qrt_matmul_desc &desc,
                                      int64_t depth, int64_t columns) {
  Packing packing(kernels, desc.lhs.dtype, desc.rhs.dtype);
  packing.groupColumns = columns;
  packing.runLength = depth;
  // Wide sums take no correction by row.
  if (packedZeroPoint(packing, desc.rhs) != 0 && !hasInt32Sums(desc, depth))
    packing.isShort = true;
  if (isShortType(desc.rhs.dtype))
    packing.planes = 2;
  else if (packing.isShort)
    packing.largestWeight = int(largestCentered(desc.rhs));
  return packing;
}

static int64_t paddedColumns(const Gemm &gemm) {
  return roundUp(gemm.packing.columns(), kMaxLanes);
}

int64_t RightOperand::bytes(const Gemm &gemm) {
  constexpr int64_t kPerColumn =
      sizeof(int64_t) + sizeof(int32_t) + sizeof(float);
  return roundUp(gemm.packing.bytes(), kCacheLine) +
         paddedColumns(gemm) * kPerColumn +
         roundUp(gemm.geometry.batch * sizeof(int32_t), kCacheLine);
}

RightOperand::RightOperand(const qrt_matmul_desc &desc, const Gemm &gemm,
                           char *memory)
    : desc(desc), packed(memory),
      wideCorrections(reinterpret_cast<int64_t *>(
          memory + roundUp(gemm.packing.bytes(), kCacheLine))),
      corrections(
          reinterpret_cast<int32_t *>(wideCorrections + paddedColumns(gemm))),
      multipliers(reinterpret_cast<float *>(corrections + paddedColumns(gemm))),
      rowCorrections(
          reinterpret_cast<int32_t *>(multipliers + paddedColumns(gemm))) {}

/// Adds `rows` of a matrix of `width` columns to `sums`.
template <typename T>
static void addRows(const char *matrix, int64_t width, Range rows,
                    Range columns, int32_t *__restrict sums) {
  const T *__restrict values = reinterpret_cast<const T *>(matrix);
  for (int64_t row = rows.begin; row < rows.end; ++row)
    for (int64_t column = columns.begin; column < columns.end; ++column)
      sums[column] += values[row * width + column];
}

/// Fills both arrays of corrections; the int32 one wraps.
void RightOperand::correctColumns(const Gemm &gemm, Range columns,
                                  const char *matrix) const {
  constexpr int64_t kSafeRows = INT32_MAX / UINT16_MAX;
  qrt_dtype dtype = desc.rhs.dtype;
  auto add = dtype == QRT_I8    ? addRows<int8_t>
             : dtype == QRT_U8  ? addRows<uint8_t>
             : dtype == QRT_I16 ? addRows<int16_t>
                                : addRows<uint16_t>;
  int64_t depth = gemm.packing.runLength,
          zeroPoint = gemm.inputEncoding.zeroPoint;
  int64_t end = roundUp(columns.end, gemm.packing.kernels->lanes);
  std::fill(wideCorrections + columns.begin, wideCorrections + end,
            zeroPoint * desc.rhs.zero_point * depth);
  for (int64_t row = 0; zeroPoint != 0 && row < depth; row += kSafeRows) {
    std::fill(corrections + columns.begin, corrections + columns.end, 0);
    add(matrix, gemm.packing.columns(), {row, std::min(row + kSafeRows, depth)},
        columns, corrections);
    for (int64_t column = columns.begin; column < columns.end; ++column)
      wideCorrections[column] -= zeroPoint * corrections[column];
  }
  std::copy(wideCorrections + columns.begin, wideCorrections + end,
            corrections + columns.begin);
}

void RightOperand::prepare(Gemm &gemm, Share share, const char *matrix) const {
  const Packing &packing = gemm.packing;
  packMatrix(packing, share.panels, matrix, desc.rhs, packed);
  gemm.weights.packed = packed;
  if (!packing.isInteger)
    return;

  std::fill_n(multipliers, paddedColumns(gemm),
              desc.lhs.scale * desc.rhs.scale);
  gemm.weights.multipliers = multipliers;
  correctColumns(
      gemm,
      {share.panels.begin * packing.panelWidth(),
       std::min(share.panels.end * packing.panelWidth(), packing.columns())},
      matrix);
  int64_t depth = packing.runLength;
  if (hasInt32Sums(desc, depth))
    gemm.weights.corrections = corrections;
  else
    gemm.weights.wideCorrections = wideCorrections;

  if (int32_t zeroPoint = packedZeroPoint(packing, desc.rhs)) {
    packing.kernels->sumRows(gemm.input + share.rows.begin * depth,
                             rowCorrections + share.rows.begin,
                             share.rows.size(), depth, gemm.inputEncoding.flip,
                             -zeroPoint);
    gemm.rowCorrections = rowCorrections;
  }
}
