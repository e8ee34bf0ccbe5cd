//===- FewQueries.cpp - Attention for a step of generation ----------------===//
//
// There may be fewer heads than threads, so the keys are cut into chunks. Each
// gets a softmax of its own, and the chunks are then joined in order. Their
// size is fixed, so the thread count changes no bit.
//
//===----------------------------------------------------------------------===//

#include "CPU/Attention/Mask.h"

#include <cfloat>
#include <cmath>

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kChunkKeys = 128;

namespace {
/// The workspace holds each thread's scratch, then the result of each chunk.
struct ChunkWorkspace {
  ChunkWorkspace(const Attention &call, int64_t keys)
      : rows(std::min(call.rows, kFewQueries)),
        chunks(std::max<int64_t>(divideCeil(keys, kChunkKeys), 1)),
        sumStride(roundUp(call.values.width, kMaxLanes)),
        queries(scratch.add({rows, call.keys.width, kWordBytes})),
        scores(scratch.add({rows, kChunkKeys, kWordBytes})),
        scales(scratch.add({2, kChunkKeys, kWordBytes})),
        mask(scratch.add({Mask::bytes(rows, kChunkKeys)})),
        parts(result.add({rows, sizeof(SoftmaxPart)})),
        sums(result.add({rows, sumStride, kWordBytes})) {}

  const int64_t rows, chunks, sumStride;
  MemoryPlan<kCacheLine> scratch, result;
  /// Offsets in a thread's scratch.
  const int64_t queries, scores, scales, mask;
  /// Offsets in a chunk's result.
  const int64_t parts, sums;
};

class ChunkedAttention : ChunkWorkspace {
public:
  ChunkedAttention(Context &context, const Attention &call)
      : ChunkWorkspace(call, call.length), context(context), call(call) {}

  void run() const;

private:
  template <typename T>
  T *inScratch(int thread, int64_t offset) const {
    return reinterpret_cast<T *>(context.workspace.data() +
                                 thread * scratch.bytes() + offset);
  }
  template <typename T>
  T *inResult(int64_t matrix, int64_t chunk, int64_t offset) const {
    return inScratch<T>(context.threads,
                        (matrix * chunks + chunk) * result.bytes() + offset);
  }
  void attendChunks(int thread, int64_t matrix, Range range,
                    bool skipsHidden) const;
  void attendChunk(int thread, const float *prepared, const Mask &rules,
                   int64_t matrix, int64_t chunk) const;
  float findMaximum(int64_t matrix, int64_t row) const;
  void joinChunks(int thread, int64_t matrix) const;

  Context &context;
  const Attention &call;
};
} // namespace

void ChunkedAttention::attendChunk(int thread, const float *prepared,
                                   const Mask &rules, int64_t matrix,
                                   int64_t chunk) const {
  const Kernels &kernels = call.kernels;
  int64_t first = chunk * kChunkKeys;
  BlockBias bias =
      rules.find({0, rows}, {first, std::min(first + kChunkKeys, call.length)},
                 inScratch<char>(thread, mask));
  auto *ownParts = inResult<SoftmaxPart>(matrix, chunk, parts);
  auto *ownSums = inResult<float>(matrix, chunk, sums);
  int64_t count = bias.keys.size();
  if (count == 0) {
    std::fill_n(ownParts, rows, SoftmaxPart{-FLT_MAX, 0});
    std::fill_n(ownSums, rows * sumStride, 0.0f);
    return;
  }

  StoredRows keys = call.keys.rows(matrix, bias.keys);
  StoredRows values = call.values.rows(matrix, bias.keys);
  ScoreRow row = {};
  row.keys = count;
  row.scale = call.desc.scale;
  row.cap = call.desc.cap;
  // Reading the scales first also fetches the rows, many at a time.
  auto *rowScales = inScratch<float>(thread, scales);
  if (call.keys.isCoded()) {
    readRowScales(keys, rowScales);
    row.keyScales = rowScales;
  }
  if (call.values.isCoded()) {
    readRowScales(values, rowScales + kChunkKeys);
    row.valueScales = rowScales + kChunkKeys;
  }

  auto *weights = inScratch<float>(thread, scores);
  kernels.directTransposed[call.keys.format]({prepared, keys.width, keys.data,
                                              keys.stride, rows, keys.width,
                                              count, weights, kChunkKeys});
  for (int64_t index = 0; index < rows; ++index) {
    row.scores = weights + index * kChunkKeys;
    if (bias.data)
      row.bias = bias.data + index * bias.stride + (bias.keys.begin - first);
    ownParts[index] = kernels.attention.softmaxRow(row);
  }
  kernels.direct[call.values.format]({weights, kChunkKeys, values.data,
                                      values.stride, rows, count, values.width,
                                      ownSums, sumStride});
}

void ChunkedAttention::attendChunks(int thread, int64_t matrix, Range range,
                                    bool skipsHidden) const {
  const float *prepared =
      call.prepareQueries(matrix, {0, rows}, inScratch<float>(thread, queries));
  Mask rules(call, matrix, skipsHidden);
  for (int64_t chunk = range.begin; chunk < range.end; ++chunk)
    attendChunk(thread, prepared, rules, matrix, chunk);
}

float ChunkedAttention::findMaximum(int64_t matrix, int64_t row) const {
  float maximum = -FLT_MAX;
  for (int64_t chunk = 0; chunk < chunks; ++chunk)
    maximum = std::max(
        maximum, inResult<SoftmaxPart>(matrix, chunk, parts)[row].maximum);
  return maximum;
}

void ChunkedAttention::joinChunks(int thread, int64_t matrix) const {
  for (int64_t row = 0; row < rows; ++row)
    if (!Mask::seesAKey(findMaximum(matrix, row))) {
      attendChunks(thread, matrix, {0, chunks}, /*skipsHidden=*/false);
      break;
    }
  for (int64_t row = 0; row < rows; ++row) {
    float maximum = findMaximum(matrix, row), total = 0;
    float *joined = inResult<float>(matrix, 0, sums) + row * sumStride;
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      SoftmaxPart part = inResult<SoftmaxPart>(matrix, chunk, parts)[row];
      float factor = std::exp(part.maximum - maximum);
      total += part.total * factor;
      const float *own = inResult<float>(matrix, chunk, sums) + row * sumStride;
      if (chunk == 0)
        for (int64_t column = 0; column < call.values.width; ++column)
          joined[column] *= factor;
      else
        for (int64_t column = 0; column < call.values.width; ++column)
          joined[column] += own[column] * factor;
    }
    call.writeOutput(matrix, row, joined, total);
  }
}

void ChunkedAttention::run() const {
  // About a cycle for each vector of a key and row, and one to fetch it.
  double cycles = double(call.batch) * call.length *
                  (call.keys.width + call.values.width) * (rows + 1) /
                  call.kernels.lanes / 2;
  Range items = {0, call.batch * chunks};
  int threads = int(std::min<int64_t>(context.threadsFor(cycles), items.end));
  context.runParts(threads, [&](int thread) {
    Range own = items.part(thread, threads);
    for (int64_t matrix = own.begin / chunks; matrix * chunks < own.end;
         ++matrix) {
      Range range = {std::max<int64_t>(own.begin - matrix * chunks, 0),
                     std::min(own.end - matrix * chunks, chunks)};
      attendChunks(thread, matrix, range, /*skipsHidden=*/true);
      if (range.size() == chunks)
        joinChunks(thread, matrix);
    }
  });
  // What is left are the matrices that two threads or more have shared.
  int64_t joined = -1;
  for (int thread = 1; thread < threads; ++thread) {
    int64_t start = items.part(thread, threads).begin;
    if (start % chunks != 0 && start / chunks != joined)
      joinChunks(0, joined = start / chunks);
  }
}

int64_t qrt::cpu::fewQueriesBytes(const Context &context,
                                  const Attention &call) {
  ChunkWorkspace workspace(call, call.keys.capacity);
  return saturatingProduct({context.threads, workspace.scratch.bytes()}) +
         saturatingProduct(
             {call.batch, workspace.chunks, workspace.result.bytes()});
}

void qrt::cpu::attendFewQueries(Context &context, const Attention &call) {
  ChunkedAttention(context, call).run();
}
