//===- DirectMatmul.cpp - Float matmuls of few rows -----------------------===//
//
// Threads share blocks of columns. The values of an attention have few columns
// and a long K, so an rhs that is not transposed is also cut along K. The
// pieces have a fixed size and are added in order, whichever thread took them.
//
//===----------------------------------------------------------------------===//

#include "CPU/Gemm/DirectMatmul.h"
#include "CPU/Gemm/Gemm.h"
#include "Common/Encoding.h"
#include "Common/Tensor.h"

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kMaxDirectRows = 16;
static constexpr int64_t kBlockColumns = 256;
static constexpr int64_t kPieceDepth = 128;

namespace {
class DirectProduct {
public:
  DirectProduct(const Context &context, const Matmul &matmul)
      : matmul(matmul), kernels(context.kernels()),
        rows(std::min(matmul.rows(), kMaxDirectRows)),
        blocks(divideCeil(matmul.columns(), kBlockColumns)),
        pieces(matmul.isTransposed() || matmul.depth() == 0
                   ? 1
                   : divideCeil(matmul.depth(), kPieceDepth)),
        width(roundUp(std::min(matmul.columns(), kBlockColumns), kMaxLanes)),
        items(saturatingProduct({matmul.batch(), blocks, pieces})),
        threads(context.threads) {}

  /// Each piece has its own sums, or else each thread.
  int64_t bytes() const {
    return saturatingProduct({pieces > 1 ? std::max(items, threads) : threads,
                              rows, width, kWordBytes});
  }
  qrt_status run(Context &context) const;

private:
  /// `block` counts through the whole batch.
  Range columnsOf(int64_t block) const {
    int64_t first = block % blocks * kBlockColumns;
    return {first, std::min(first + kBlockColumns, matmul.columns())};
  }
  void multiply(int64_t block, int64_t piece, float *sums) const;
  void finish(const Epilogue &epilogue, int64_t block, float *sums) const;

  const Matmul &matmul;
  const Kernels &kernels;
  const int64_t rows, blocks, pieces, width, items, threads;
};
} // namespace

void DirectProduct::multiply(int64_t block, int64_t piece, float *sums) const {
  int64_t depth = matmul.depth();
  if (depth == 0) {
    std::fill_n(sums, rows * width, 0.0f);
    return;
  }
  int64_t matrix = block / blocks, first = piece * kPieceDepth;
  Range columns = columnsOf(block);
  DirectTile tile = {};
  tile.lhs = dataOf<float>(matmul.lhs) + matrix * rows * depth + first;
  tile.lhsStride = depth;
  tile.rhsStride = matmul.rhs->shape[2] * kWordBytes;
  tile.rhs =
      dataOf<char>(matmul.rhs) + matrix * matmul.rhs->shape[1] * tile.rhsStride;
  tile.rows = rows;
  tile.columns = columns.size();
  tile.sums = sums;
  tile.sumStride = width;
  if (matmul.isTransposed()) {
    tile.rhs += columns.begin * tile.rhsStride;
    tile.depth = depth;
    return kernels.directTransposed[kFloatRows](tile);
  }
  tile.rhs += first * tile.rhsStride + columns.begin * kWordBytes;
  tile.depth = std::min(kPieceDepth, depth - first);
  kernels.direct[kFloatRows](tile);
}

/// Adds the later pieces of a block to its first, and writes the output.
void DirectProduct::finish(const Epilogue &epilogue, int64_t block,
                           float *sums) const {
  Range columns = columnsOf(block);
  for (int64_t piece = 1; piece < pieces; ++piece)
    for (int64_t row = 0; row < rows; ++row) {
      float *__restrict total = sums + row * width;
      const float *__restrict part = total + piece * rows * width;
      for (int64_t column = 0; column < columns.size(); ++column)
        total[column] += part[column];
    }

  SumTile tile = {};
  tile.sums = reinterpret_cast<const char *>(sums);
  tile.sumStride = width * kWordBytes;
  tile.rows = int(rows);
  tile.columns = int(columns.size());
  tile.stride = matmul.columns();
  int64_t first = block / blocks * rows * tile.stride + columns.begin;
  if (matmul.residual)
    tile.residual =
        dataOf(matmul.residual) + first * elementBytes(epilogue.residualType);
  tile.output =
      dataOf(matmul.output) + first * elementBytes(epilogue.outputType);
  kernels.finish(epilogue, tile);
}

qrt_status DirectProduct::run(Context &context) const {
  QRT_TRY(context.workspace.reserve(context, bytes()));
  float *memory = context.workspace.data<float>();
  Epilogue epilogue = makeEpilogue(matmul.desc.epilogue, matmul.desc.rounding);
  // About a cycle for each vector of the rhs and row, and one to fetch it.
  double cycles = double(matmul.batch()) * matmul.depth() * matmul.columns() *
                  (rows + 1) / kernels.lanes;
  int parts = int(std::min<int64_t>(context.threadsFor(cycles), items));
  context.runParts(parts, [&](int part) {
    Range own = Range{0, items}.part(part, parts);
    for (int64_t item = own.begin; item < own.end; ++item) {
      float *sums = memory + (pieces > 1 ? item : part) * rows * width;
      multiply(item / pieces, item % pieces, sums);
      if (pieces == 1)
        finish(epilogue, item, sums);
    }
  });
  if (pieces == 1)
    return QRT_OK;
  int64_t blockFloats = pieces * rows * width;
  context.runRanges(items / pieces, double(blockFloats) / 4, [&](Range range) {
    for (int64_t block = range.begin; block < range.end; ++block)
      finish(epilogue, block, memory + block * blockFloats);
  });
  return QRT_OK;
}

bool qrt::cpu::prefersDirectMatmul(const Context &context,
                                   const Matmul &matmul) {
  // Partial vectors load slowly: once in interleaving, but here once a tile.
  bool hasWholeVectors = matmul.rhs->shape[2] % context.kernels().lanes == 0;
  return matmul.lhs->dtype == QRT_F32 &&
         matmul.rows() <= (hasWholeVectors ? kMaxDirectRows : kDirectRows);
}

int64_t qrt::cpu::directMatmulBytes(const Context &context,
                                    const Matmul &matmul) {
  return DirectProduct(context, matmul).bytes();
}

qrt_status qrt::cpu::runDirectMatmul(Context &context, const Matmul &matmul) {
  return DirectProduct(context, matmul).run(context);
}
