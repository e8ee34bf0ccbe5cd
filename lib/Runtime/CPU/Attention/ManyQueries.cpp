//===- ManyQueries.cpp - Attention for a prompt or an encoder -------------===//
//
// A thread takes a band of queries, as panels with a query to a lane. It passes
// over the keys one block at a time, which all panels of the band read while it
// is in the cache. Each panel keeps a running softmax.
//
// If keys and values are both coded, the products are of shorts. Queries and
// weights then keep 15 bits, which is far more than the codes have.
// ByteOperands.h says when they are of bytes.
//
//===----------------------------------------------------------------------===//

#include "CPU/Attention/ByteOperands.h"
#include "CPU/Attention/Mask.h"

#include <atomic>
#include <cfloat>
#include <cmath>
#include <optional>

using namespace qrt;
using namespace qrt::cpu;

static constexpr int64_t kBandRows = 128;
static constexpr float kLargestShort = INT16_MAX;
/// So many products of a short and a code fit int32.
static constexpr int64_t kMostShortProducts = 512;
static_assert(kBlockKeys <= kMostShortProducts && kBlockKeys % kMaxLanes == 0);

namespace {
/// One thread's scratch.
struct BandWorkspace {
  explicit BandWorkspace(const Attention &call)
      : panelRows(int64_t(call.kernels.lanes) * call.kernels.tileVectors),
        lineBytes(panelRows * kWordBytes), depth(call.keys.width),
        width(call.values.width),
        inShorts(call.keys.isCoded() && call.values.isCoded() &&
                 call.kernels.attention.attend[kShortProducts] &&
                 depth <= kMostShortProducts),
        keyStride(roundUp(depth, kMaxLanes) * (inShorts ? 2 : kWordBytes)),
        valueStride(roundUp(width, kMaxLanes) * kWordBytes),
        queries(panel.add({roundUp(depth, 2), lineBytes})),
        queryScales(panel.add({lineBytes})), maxima(panel.add({lineBytes})),
        totals(panel.add({lineBytes})), outputs(panel.add({width, lineBytes})),
        panels(scratch.add({kBandRows / panelRows, panel.bytes()})),
        scores(scratch.add({kBlockKeys + kMaxTileRows, lineBytes})),
        sums(scratch.add({width + kMaxTileRows, lineBytes})),
        bias(scratch.add({kBlockKeys, lineBytes})),
        mask(scratch.add({Mask::bytes(panelRows, kBlockKeys)})),
        keys(scratch.add({kBlockKeys, keyStride})),
        values(scratch.add({kBlockKeys, valueStride})),
        scales(scratch.add({3, kBlockKeys, kWordBytes})),
        floatRows(scratch.add(
            {panelRows, std::max(depth * kWordBytes, valueStride)})),
        shortRows(scratch.add({panelRows, depth, 2})) {}

  const int64_t panelRows, lineBytes, depth, width;
  const bool inShorts;
  /// Of a block's keys and values, once they are decoded.
  const int64_t keyStride, valueStride;
  MemoryPlan<kCacheLine> panel, scratch;
  /// Offsets in a panel.
  const int64_t queries, queryScales, maxima, totals, outputs;
  /// Offsets in the scratch.
  const int64_t panels, scores, sums, bias, mask, keys, values, scales;
  const int64_t floatRows, shortRows;
};

/// A band of rows of one matrix of queries.
class Band : BandWorkspace {
public:
  Band(const Attention &call, const BandWorkspace &workspace, char *memory,
       const ByteOperands *operands, int64_t matrix, Range rows)
      : BandWorkspace(workspace), call(call), kernels(call.kernels),
        memory(memory), byteOperands(operands), matrix(matrix), rows(rows) {}

  void run() const;

private:
  template <typename T = char>
  T *at(int64_t offset) const {
    return reinterpret_cast<T *>(memory + offset);
  }
  int64_t keysPerWord() const {
    return byteOperands ? kWordBytes / kernels.integerBytes : inShorts ? 2 : 1;
  }
  /// Calls body(rows of the panel, its offset).
  template <typename Body>
  void forEachPanel(Range part, Body body) const {
    for (int64_t row = part.begin; row < part.end; row += panelRows)
      body(Range{row, std::min(row + panelRows, part.end)},
           panels + (row - rows.begin) / panelRows * panel.bytes());
  }
  /// Writes `count` rows of `steps` words as the lines of a panel.
  void packLines(const void *source, int64_t count, int64_t steps,
                 char *lines) const;
  void packQueries(Range own, int64_t offset) const;
  /// Fills in the keys and values of a block.
  AttentionBlock stageBlock(Range range) const;
  void attendPanel(AttentionBlock block, int64_t firstKey, Range own,
                   int64_t offset, const BlockBias &rules) const;
  /// `part` is whole panels of the band.
  void passOverKeys(Range part, const Mask &rules, Maximum maximum) const;
  void attendAllKeys(Range part, bool skipsHidden) const;
  void writeOutputs(Range own, int64_t offset) const;

  const Attention &call;
  const Kernels &kernels;
  char *const memory;
  /// Null unless the products are of bytes.
  const ByteOperands *const byteOperands;
  const int64_t matrix;
  const Range rows;
};
} // namespace

/// The step at which the largest of the numbers becomes the largest short.
static float findShortStep(const Kernels &kernels, const float *numbers,
                           int64_t count) {
  float step =
      kernels.attention.findLargestMagnitude(numbers, count) / kLargestShort;
  return std::isinf(step) ? NAN : std::max(step, FLT_MIN);
}

void Band::packLines(const void *source, int64_t count, int64_t steps,
                     char *lines) const {
  // A kernel may take more lanes than the whole vectors that this writes.
  if (count < panelRows)
    std::memset(lines, 0, steps * lineBytes);
  kernels.transposeWords({static_cast<const char *>(source), steps, int(count),
                          /*flip=*/0, lines, lineBytes, /*sums=*/nullptr});
}

void Band::packQueries(Range own, int64_t offset) const {
  float *factors = at<float>(offset + queryScales);
  std::fill_n(factors, panelRows, call.desc.scale);
  if (byteOperands)
    return packLines(byteOperands->stageQueries(own, factors), own.size(),
                     byteOperands->steps(), at(offset + queries));
  const float *source = call.prepareQueries(matrix, own, at<float>(floatRows));
  if (!inShorts)
    return packLines(source, own.size(), depth, at(offset + queries));
  for (int64_t row = 0; row < own.size(); ++row, source += depth) {
    float step = findShortStep(kernels, source, depth);
    factors[row] *= step;
    kernels.quantize(source, at(shortRows + row * depth * 2), depth,
                     {2, 0, step, 1 / step, -kLargestShort, kLargestShort, 0});
  }
  packLines(at(shortRows), own.size(), depth / 2, at(offset + queries));
}

AttentionBlock Band::stageBlock(Range range) const {
  const AttentionKernels &stages = kernels.attention;
  AttentionBlock block = {};
  block.cap = call.desc.cap;
  block.scores = at(scores);
  block.sums = at(sums);
  if (byteOperands) {
    byteOperands->describeBlock(range, block);
    return block;
  }
  block.keys = call.keys.rows(matrix, range);
  block.values = call.values.rows(matrix, range);
  auto stage = [&](AttentionKernels::Stage kernel, StoredRows &stored,
                   int64_t offset, int64_t stride) {
    if (!kernel)
      return;
    kernel(stored, at(offset), stride);
    stored.data = at(offset);
    stored.stride = stride;
  };
  if (!inShorts) {
    stage(stages.decode[call.keys.format], block.keys, keys, keyStride);
    stage(stages.decode[call.values.format], block.values, values, valueStride);
    return block;
  }

  float *keyScales = at<float>(scales), *valueScales = keyScales + kBlockKeys;
  readRowScales(block.keys, keyScales);
  readRowScales(block.values, valueScales);
  block.keyScales = keyScales;
  block.valueScales = valueScales;
  stage(stages.widen[call.keys.format], block.keys, keys, keyStride);
  stage(stages.widenInPairs[call.values.format], block.values, values,
        valueStride);
  block.keys.width /= 2;
  return block;
}

void Band::attendPanel(AttentionBlock block, int64_t firstKey, Range own,
                       int64_t offset, const BlockBias &rules) const {
  int64_t skipped = rules.keys.begin - firstKey;
  block.keys.data += skipped * block.keys.stride;
  block.keys.count = rules.keys.size();
  block.values.data += skipped / keysPerWord() * block.values.stride;
  block.values.count = divideCeil(block.keys.count, keysPerWord());
  if (byteOperands) {
    block.keyScales += skipped;
    block.keyOffsets += skipped;
  } else if (inShorts) {
    block.keyScales += skipped;
    // Only these keys set the unit, since a skipped row may hold anything.
    const float *stored = block.valueScales + skipped;
    float *inUnits = at<float>(scales) + 2 * kBlockKeys;
    block.valueUnit = findShortStep(kernels, stored, block.keys.count);
    for (int64_t key = 0; key < block.keys.count; ++key)
      inUnits[key] = stored[key] / block.valueUnit;
    block.valueScales = inUnits;
  }
  if (rules.data) {
    packLines(rules.data, own.size(), rules.stride, at(bias));
    block.bias = at<float>(bias + skipped * lineBytes);
  }
  block.vectors = int(divideCeil(own.size(), kernels.lanes));
  block.queries = at(offset + queries);
  block.queryScales = at<float>(offset + queryScales);
  block.maxima = at<float>(offset + maxima);
  block.totals = at<float>(offset + totals);
  block.outputs = at<float>(offset + outputs);
  kernels.attention.attend[byteOperands ? kByteProducts
                           : inShorts   ? kShortProducts
                                        : kFloatProducts](block);
}

void Band::passOverKeys(Range part, const Mask &rules, Maximum maximum) const {
  Range reach = rules.findReach(part);
  // Blocks start at fixed keys, so a query's bits do not depend on its band.
  for (int64_t first = reach.begin / kBlockKeys * kBlockKeys; first < reach.end;
       first += kBlockKeys) {
    Range range = {first, std::min(first + kBlockKeys, call.length)};
    std::optional<AttentionBlock> block;
    forEachPanel(part, [&](Range own, int64_t offset) {
      BlockBias found = rules.find(own, range, at(mask), keysPerWord());
      if (found.keys.size() == 0)
        return;
      if (!block)
        block = stageBlock(range);
      block->maximum = maximum;
      attendPanel(*block, first, own, offset, found);
    });
  }
}

void Band::attendAllKeys(Range part, bool skipsHidden) const {
  forEachPanel(part, [&](Range, int64_t offset) {
    std::fill_n(at<float>(offset + maxima), panelRows, -FLT_MAX);
    std::memset(at(offset + totals), 0, lineBytes);
    std::memset(at(offset + outputs), 0, width * lineBytes);
  });
  Mask rules(call, matrix, skipsHidden);
  // The weights of integers are rounded relative to the largest of their row.
  if (!call.hasIntegers() || call.length <= kBlockKeys)
    return passOverKeys(part, rules, Maximum::Running);
  passOverKeys(part, rules, Maximum::Sought);
  passOverKeys(part, rules, Maximum::Known);
}

void Band::writeOutputs(Range own, int64_t offset) const {
  kernels.transposeWords({at(offset + outputs), panelRows, int(width),
                          /*flip=*/0, at(floatRows), valueStride,
                          /*sums=*/nullptr});
  for (int64_t row = 0; row < own.size(); ++row)
    call.writeOutput(matrix, own.begin + row,
                     at<float>(floatRows + row * valueStride),
                     at<float>(offset + totals)[row]);
}

void Band::run() const {
  forEachPanel(rows,
               [&](Range own, int64_t offset) { packQueries(own, offset); });
  attendAllKeys(rows, /*skipsHidden=*/true);
  forEachPanel(rows, [&](Range own, int64_t offset) {
    const float *largest = at<float>(offset + maxima);
    if (!std::all_of(largest, largest + own.size(), Mask::seesAKey))
      attendAllKeys(own, /*skipsHidden=*/false);
    writeOutputs(own, offset);
  });
}

/// A thread's memory holds a band's workspace, then any operands of bytes.
static int64_t countThreadBytes(const Attention &call) {
  return BandWorkspace(call).scratch.bytes() +
         (ByteOperands::suit(call) ? ByteOperands(call).bytes() : 0);
}

int64_t qrt::cpu::manyQueriesBytes(const Context &context,
                                   const Attention &call) {
  return saturatingProduct({context.threads, countThreadBytes(call)});
}

void qrt::cpu::attendManyQueries(Context &context, const Attention &call) {
  BandWorkspace workspace(call);
  double cycles = double(call.batch) * call.rows * (call.length + 1) *
                  (workspace.depth + workspace.width) / call.kernels.lanes / 2;
  int threads = context.threadsFor(cycles);
  // Bands shrink until there are several for each thread.
  constexpr int64_t kBandsPerThread = 4;
  int64_t bandRows = kBandRows;
  while (threads > 1 && bandRows > workspace.panelRows &&
         call.batch * divideCeil(call.rows, bandRows) <
             kBandsPerThread * threads)
    bandRows /= 2;
  // An item is a band. Staging bytes takes time, so those serve several bands.
  int64_t bands = divideCeil(call.rows, bandRows), pieces = bands;
  bool mayTakeBytes = ByteOperands::suit(call);
  if (mayTakeBytes)
    pieces = std::min(
        bands, divideCeil(kBandsPerThread * (threads - 1) + 1, call.batch));
  int64_t items = call.batch * pieces, threadBytes = countThreadBytes(call);

  // Under a mask bands differ in their work, so each thread takes the next item
  // when it is free. The last rows, which see the most keys, go first.
  std::atomic<int64_t> next = 0;
  context.runParts(int(std::min<int64_t>(threads, items)), [&](int thread) {
    char *memory = context.workspace.data() + thread * threadBytes;
    ByteOperands operands(call, memory + workspace.scratch.bytes());
    for (int64_t item = next++; item < items; item = next++) {
      int64_t matrix = item / pieces;
      Range own = Range{0, bands}.part(pieces - 1 - item % pieces, pieces);
      bool takesBytes = mayTakeBytes && operands.stage(matrix);
      for (int64_t band = own.begin; band < own.end; ++band)
        Band(call, workspace, memory, takesBytes ? &operands : nullptr, matrix,
             {band * bandRows, std::min((band + 1) * bandRows, call.rows)})
            .run();
    }
  });
}
