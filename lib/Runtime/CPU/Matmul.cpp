//===- Matmul.cpp - Products of two activations ---------------------------===//
//
// Each thread packs the part of the right matrix that it needs, then proceeds
// as for a linear layer.
//
//===----------------------------------------------------------------------===//

#include "CPU/Encoding.h"
#include "CPU/Gemm.h"

#include <numeric>

using namespace qrt;
using namespace qrt::cpu;

namespace {
/// A thread's packed right matrix and its arrays by column.
class RightOperand {
public:
  static int64_t bytes(const Packing &packing) {
    constexpr int64_t kPerColumn =
        sizeof(int64_t) + sizeof(int32_t) + sizeof(float);
    return roundUp(packing.bytes(), kCacheLine) +
           paddedColumns(packing) * kPerColumn;
  }

  RightOperand(const Packing &packing, char *memory)
      : packed(memory), wideCorrections(reinterpret_cast<int64_t *>(
                            memory + roundUp(packing.bytes(), kCacheLine))),
        corrections(reinterpret_cast<int32_t *>(wideCorrections +
                                                paddedColumns(packing))),
        multipliers(
            reinterpret_cast<float *>(corrections + paddedColumns(packing))) {}

  /// Makes `panels` of `matrix` ready for `gemm`.
  Weights prepare(const Gemm &gemm, Range panels, const char *matrix,
                  float multiplier) const;

private:
  static int64_t paddedColumns(const Packing &packing) {
    return roundUp(packing.columns(), kMaxLanes);
  }

  char *packed;
  int64_t *wideCorrections;
  int32_t *corrections;
  float *multipliers;
};
} // namespace

/// corrections[c] = -zeroPoint * sum(matrix[k][c]) for c in `columns`.
template <typename Sum>
static void computeCorrections(const Gemm &gemm,
                               const int8_t *__restrict matrix, Range columns,
                               Sum *__restrict corrections) {
  const Packing &packing = gemm.packing;
  std::fill(corrections + columns.begin,
            corrections + roundUp(columns.end, packing.kernels->lanes), 0);
  for (int64_t k = 0; k < packing.runLength; ++k, matrix += packing.columns())
    for (int64_t column = columns.begin; column < columns.end; ++column)
      corrections[column] += matrix[column];
  for (int64_t column = columns.begin; column < columns.end; ++column)
    corrections[column] *= -gemm.inputEncoding.zeroPoint;
}

Weights RightOperand::prepare(const Gemm &gemm, Range panels,
                              const char *matrix, float multiplier) const {
  const Packing &packing = gemm.packing;
  packMatrix(packing, panels, matrix, packed);
  Weights weights;
  weights.packed = packed;
  if (!packing.isInteger)
    return weights;

  std::fill_n(multipliers, paddedColumns(packing), multiplier);
  weights.multipliers = multipliers;
  Range columns = {
      panels.begin * packing.panelWidth(),
      std::min(panels.end * packing.panelWidth(), packing.columns())};
  const auto *values = reinterpret_cast<const int8_t *>(matrix);
  // |x - zx| <= 255 and |w| <= 128.
  if (packing.runLength <= INT32_MAX / (255 * 128)) {
    computeCorrections(gemm, values, columns, corrections);
    weights.corrections = corrections;
  } else {
    computeCorrections(gemm, values, columns, wideCorrections);
    weights.wideCorrections = wideCorrections;
  }
  return weights;
}

static qrt_status checkMatmul(const Checker &check, const qrt_matmul_desc *desc,
                              const qrt_tensor *lhs, const qrt_tensor *rhs,
                              const qrt_tensor *residual,
                              const qrt_tensor *output) {
  QRT_TRY(check.descriptor(desc));
  QRT_TRY(check.encoding("lhs", desc->lhs));
  QRT_TRY(check.encoding("rhs", desc->rhs));
  QRT_TRY(check.epilogue(desc->epilogue));
  qrt_dtype rhsType = desc->lhs.dtype == QRT_F32 ? QRT_F32 : QRT_I8;
  if (desc->rhs.dtype != rhsType)
    return check.reject("expected the rhs encoding to be %s, but got %s",
                        typeName(rhsType), typeName(desc->rhs.dtype));
  if (rhsType == QRT_I8 && desc->rhs.zero_point != 0)
    return check.reject("expected the rhs zero point to be 0, but got %d",
                        desc->rhs.zero_point);
  QRT_TRY(check.tensor(
      "lhs", lhs,
      tensorType(desc->lhs.dtype, {kAnyExtent, kAnyExtent, kAnyExtent})));
  QRT_TRY(check.tensor(
      "rhs", rhs,
      tensorType(rhsType, {lhs->shape[0], lhs->shape[2], kAnyExtent})));
  return check.results(
      desc->epilogue, residual, output,
      tensorType(QRT_NONE, {lhs->shape[0], lhs->shape[1], rhs->shape[2]}));
}

/// Matrix number `index` of an optional batch.
static char *matrixAt(const qrt_tensor *batch, int64_t index) {
  if (!batch)
    return nullptr;
  return static_cast<char *>(batch->data) +
         index * batch->shape[1] * batch->shape[2] * elementBytes(batch->dtype);
}

qrt_status qrt_cpu_matmul(qrt_context *handle, const qrt_matmul_desc *desc,
                          const qrt_tensor *lhs, const qrt_tensor *rhs,
                          const qrt_tensor *residual,
                          const qrt_tensor *output) {
  if (!handle)
    return QRT_INVALID_ARGUMENT;
  Context &context = unwrap(handle);
  QRT_TRY(checkMatmul(Checker(context, "matmul"), desc, lhs, rhs, residual,
                      output));
  if (countElements(*output) == 0)
    return QRT_OK;

  Gemm common;
  common.packing.kernels = &context.kernels();
  common.packing.isInteger = rhs->dtype == QRT_I8;
  common.packing.groupColumns = rhs->shape[2];
  common.packing.runLength = common.geometry.channels = lhs->shape[2];
  common.geometry.batch = lhs->shape[1];
  common.inputEncoding = makeDecoder(desc->lhs);
  common.epilogue = makeEpilogue(desc->epilogue);
  float multiplier = common.inputEncoding.scale * makeDecoder(desc->rhs).scale;

  // Matrices are cut only as far as it takes to load all threads evenly.
  constexpr int64_t kEvenEnough = 8;
  int64_t batch = lhs->shape[0];
  int threads = context.threadsFor(batch * estimateCycles(common));
  Grid grid = chooseGrid(
      common, batch >= kEvenEnough * threads
                  ? 1
                  : int(threads / std::gcd<int64_t>(batch, threads)));
  Range shares = {0, batch * grid.size()};
  int parts = int(std::min<int64_t>(threads, shares.size()));

  int64_t rightBytes = RightOperand::bytes(common.packing);
  int64_t bytes = rightBytes + scratchBytes(common);
  QRT_TRY(
      context.workspace.reserve(context, saturatingProduct({bytes, parts})));
  context.runParts(parts, [&](int part) {
    char *memory = context.workspace.data() + part * bytes;
    RightOperand right(common.packing, memory);
    Gemm gemm = common;
    Range own = shares.part(part, parts);
    for (int64_t index = own.begin; index < own.end; ++index) {
      int64_t matrix = index / grid.size();
      Share share = grid.share(gemm, int(index % grid.size()));
      gemm.weights =
          right.prepare(gemm, share.panels, matrixAt(rhs, matrix), multiplier);
      gemm.input = matrixAt(lhs, matrix);
      gemm.residual = matrixAt(residual, matrix);
      gemm.output = matrixAt(output, matrix);
      computeShare(gemm, share, memory + rightBytes);
    }
  });
  return QRT_OK;
}
