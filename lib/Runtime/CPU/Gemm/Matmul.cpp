//===- Matmul.cpp - Products of two activations ---------------------------===//
//
// Each thread interleaves the part of the right matrix that it needs into
// panels, then proceeds as for a linear layer. Few rows of floats skip that.
//
//===----------------------------------------------------------------------===//

#include "CPU/Gemm/DirectMatmul.h"
#include "CPU/Gemm/RightOperand.h"

#include <numeric>

using namespace qrt;
using namespace qrt::cpu;

/// Matrix number `index` of an optional batch.
static char *matrixAt(const qrt_tensor *batch, int64_t index) {
  if (!batch)
    return nullptr;
  return static_cast<char *>(batch->data) +
         index * batch->shape[1] * batch->shape[2] * elementBytes(batch->dtype);
}

qrt_status cpu::runMatmul(Context &context, const Matmul &matmul) {
  const qrt_matmul_desc &desc = matmul.desc;
  if (prefersDirectMatmul(context, matmul))
    return runDirectMatmul(context, matmul);

  Gemm common;
  common.layout = chooseMatrixLayout(context.kernels(), desc, matmul.depth(),
                                     matmul.columns());
  common.geometry.channels = matmul.depth();
  common.geometry.batch = matmul.rows();
  common.inputEncoding = makeDecoder(desc.lhs);
  common.epilogue = makeEpilogue(desc.epilogue, desc.rounding);

  // Matrices are cut only as far as it takes to load all threads evenly.
  constexpr int64_t kEvenEnough = 8;
  int64_t batch = matmul.batch();
  int threads = context.threadsFor(batch * estimateCycles(common));
  Grid grid = chooseGrid(
      common, batch >= kEvenEnough * threads
                  ? 1
                  : int(threads / std::gcd<int64_t>(batch, threads)));
  Range shares = {0, batch * grid.size()};
  int parts = int(std::min<int64_t>(threads, shares.size()));

  RightOperand right(desc, common);
  int64_t bytes = right.bytes() + scratchBytes(common);
  // A later call with fewer rows must not allocate.
  QRT_TRY(context.workspace.reserve(
      context,
      std::max(saturatingProduct({bytes, parts}),
               common.layout.isInteger ? 0
                                       : directMatmulBytes(context, matmul))));
  context.runParts(parts, [&](int part) {
    char *memory = context.workspace.data() + part * bytes;
    Gemm gemm = common;
    Range own = shares.part(part, parts);
    for (int64_t index = own.begin; index < own.end; ++index) {
      int64_t matrix = index / grid.size();
      Share share = grid.share(gemm, int(index % grid.size()));
      gemm.input = matrixAt(matmul.lhs, matrix);
      gemm.residual = matrixAt(matmul.residual, matrix);
      gemm.output = matrixAt(matmul.output, matrix);
      right.prepare(gemm, share, matrixAt(matmul.rhs, matrix), memory);
      computeShare(gemm, share, memory + right.bytes());
    }
  });
  return QRT_OK;
}
