//===- RightOperand.cpp - The right matrix of a matmul --------------------===//
//
// sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w - zw) - zw * sum(x). The
// second term is the correction by column and the third that by row, which
// vanishes if zw is subtracted while the matrix is interleaved.
//
//===----------------------------------------------------------------------===//

#include "CPU/Gemm/RightOperand.h"
#include "Common/Encoding.h"

using namespace qrt;
using namespace qrt::cpu;

/// Whether an integer product provably fits int32 and is one plane.
static bool hasInt32Sums(const qrt_matmul_desc &desc, int64_t depth) {
  return isByteType(desc.rhs.dtype) &&
         depth <= INT32_MAX /
                      (largestCentered(desc.lhs) * largestCentered(desc.rhs));
}

/// The zero point that interleaved integers still have. Short tiles get
/// q - zero point, and the others get q as an i8.
static int32_t remainingZeroPoint(const PanelLayout &layout,
                                  const qrt_encoding &rhs) {
  if (!layout.isInteger || layout.isShort)
    return 0;
  return makeDecoder(rhs).zeroPoint + INT8_MIN;
}

PanelLayout qrt::cpu::chooseMatrixLayout(const Kernels &kernels,
                                         const qrt_matmul_desc &desc,
                                         int64_t depth, int64_t columns) {
  PanelLayout layout(kernels, desc.lhs.dtype, desc.rhs.dtype);
  layout.groupColumns = columns;
  layout.runLength = depth;
  // Wide sums take no correction by row.
  if (remainingZeroPoint(layout, desc.rhs) != 0 && !hasInt32Sums(desc, depth))
    layout.isShort = true;
  if (isShortType(desc.rhs.dtype))
    layout.planes = 2;
  else if (layout.isShort)
    layout.largestWeight = int(largestCentered(desc.rhs));
  return layout;
}

static int64_t paddedColumns(const Gemm &gemm) {
  return roundUp(gemm.layout.columns(), kMaxLanes);
}

/// Copies the columns of `panel` from [column][depth] to [depth][column].
template <typename T>
static void restorePanel(const Panel &panel, int64_t depth, const char *matrix,
                         char *restored) {
  const T *__restrict source =
      reinterpret_cast<const T *>(matrix) + panel.column * depth;
  T *__restrict target = reinterpret_cast<T *>(restored);
  for (int64_t k = 0; k < depth; ++k)
    for (int64_t column = 0; column < panel.columns; ++column)
      *target++ = source[column * depth + k];
}

/// Copies the columns of `panel`, which are [column][depth] bytes, as centered
/// shorts, and adds up each.
static void widenPanel(const Panel &panel, int64_t depth, const char *matrix,
                       Decoder decoder, char *widened, int32_t *sums) {
  const auto *__restrict source =
      reinterpret_cast<const uint8_t *>(matrix) + panel.column * depth;
  auto *__restrict target = reinterpret_cast<int16_t *>(widened);
  for (int64_t column = 0; column < panel.columns; ++column) {
    int32_t sum = 0;
    for (int64_t k = column * depth; k < (column + 1) * depth; ++k)
      sum += target[k] =
          int16_t((source[k] ^ decoder.flip) - decoder.zeroPoint);
    sums[column] = sum;
  }
}

RightOperand::RightOperand(const qrt_matmul_desc &desc, const Gemm &gemm)
    : desc(desc) {
  const PanelLayout &layout = gemm.layout;
  plan.add({layout.bytes()});
  wideCorrectionsAt = plan.add({paddedColumns(gemm), sizeof(int64_t)});
  correctionsAt = plan.add({paddedColumns(gemm), sizeof(int32_t)});
  multipliersAt = plan.add({paddedColumns(gemm), sizeof(float)});
  rowCorrectionsAt = plan.add({gemm.geometry.batch, sizeof(int32_t)});
  if (layout.isInteger && (desc.rhs_layout & QRT_RHS_TRANSPOSED))
    restoredAt =
        plan.add({layout.runLength, layout.panelWidth(), sizeof(int16_t)});
}

/// Interleaves `panel` and fills both arrays of corrections; the int32 one
/// wraps.
void RightOperand::interleaveIntegers(const Gemm &gemm, const Panel &panel,
                                      const char *matrix, char *memory) const {
  // Whole words of rows whose sum fits int32.
  constexpr int64_t kSafeRows = 1 << 15;
  const PanelLayout &layout = gemm.layout;
  const Kernels &kernels = *layout.kernels;
  auto interleave = !layout.isShort      ? kernels.interleaveBytes
                    : layout.planes == 1 ? kernels.interleaveBytesAsShorts
                                         : kernels.interleaveShorts;
  int64_t depth = layout.runLength, width = panel.stepBytes / kWordBytes;
  int64_t leftZero = gemm.inputEncoding.zeroPoint;
  int32_t rightZero = remainingZeroPoint(layout, desc.rhs);

  int64_t *wide = arrayAt<int64_t>(memory, wideCorrectionsAt) + panel.column;
  int32_t *sums = arrayAt<int32_t>(memory, correctionsAt) + panel.column;
  char *restored = memory + restoredAt;
  std::fill_n(wide, width, leftZero * rightZero * depth);
  MatrixPanel part = {};
  part.decoder = makeDecoder(desc.rhs);
  part.decoder.zeroPoint -= rightZero;
  if ((desc.rhs_layout & QRT_RHS_TRANSPOSED) && layout.planes == 1 &&
      layout.hasWholeWords() && depth <= kSafeRows) {
    if (layout.operandBytes() == 1) {
      transposePanel(layout, panel, matrix, memory,
                     desc.rhs.dtype == QRT_U8 ? 0x80808080 : 0, sums);
    } else {
      std::fill_n(sums, width, 0);
      widenPanel(panel, depth, matrix, part.decoder, restored, sums);
      Panel first = panel;
      first.column = 0;
      transposePanel(layout, first, restored, memory);
    }
    for (int64_t column = 0; column < width; ++column)
      sums[column] = int32_t(wide[column] -= leftZero * sums[column]);
    return;
  }

  part.rowStride = layout.columns() * part.decoder.bytes;
  int64_t start = panel.column * part.decoder.bytes;
  if (desc.rhs_layout & QRT_RHS_TRANSPOSED) {
    (part.decoder.bytes == 1
         ? restorePanel<int8_t>
         : restorePanel<int16_t>)(panel, depth, matrix, restored);
    matrix = restored;
    start = 0;
    part.rowStride = int64_t(panel.columns) * part.decoder.bytes;
  }
  part.columns = panel.columns;
  part.stepBytes = panel.stepBytes;
  part.planeBytes = layout.planeBytes();
  part.sums = sums;
  for (int64_t row = 0; row < depth; row += kSafeRows) {
    part.matrix = matrix + start + row * part.rowStride;
    part.rows = std::min(kSafeRows, depth - row);
    part.interleaved = memory + panel.offset +
                       row / layout.operandsPerWord() * panel.stepBytes;
    std::fill_n(part.sums, width, 0);
    interleave(part);
    for (int64_t column = 0; column < width; ++column)
      wide[column] -= leftZero * part.sums[column];
  }
  layout.finishPanel(panel, memory);
  std::copy_n(wide, width, sums);
}

void RightOperand::prepare(Gemm &gemm, Share share, const char *matrix,
                           char *memory) const {
  const PanelLayout &layout = gemm.layout;
  gemm.weights.interleaved = memory;
  if (!layout.isInteger)
    return interleaveFloatMatrix(layout, share.panels, matrix,
                                 desc.rhs_layout & QRT_RHS_TRANSPOSED, memory);

  for (int64_t panel = share.panels.begin; panel < share.panels.end; ++panel)
    interleaveIntegers(gemm, layout.panel(panel), matrix, memory);
  float *multipliers = arrayAt(memory, multipliersAt);
  std::fill_n(multipliers, paddedColumns(gemm),
              desc.lhs.scale * desc.rhs.scale);
  gemm.weights.multipliers = multipliers;
  gemm.weights.largestMultiplier = multipliers[0];
  int64_t depth = layout.runLength;
  if (hasInt32Sums(desc, depth))
    gemm.weights.corrections = arrayAt<int32_t>(memory, correctionsAt);
  else
    gemm.weights.wideCorrections = arrayAt<int64_t>(memory, wideCorrectionsAt);

  if (int32_t zeroPoint = remainingZeroPoint(layout, desc.rhs)) {
    auto *rowCorrections = arrayAt<int32_t>(memory, rowCorrectionsAt);
    layout.kernels->sumRows(gemm.input + share.rows.begin * depth,
                            rowCorrections + share.rows.begin,
                            share.rows.size(), depth, gemm.inputEncoding.flip,
                            -zeroPoint);
    gemm.rowCorrections = rowCorrections;
  }
}
