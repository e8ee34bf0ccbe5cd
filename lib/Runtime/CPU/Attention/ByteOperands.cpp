//===- ByteOperands.cpp - Attention's operands as 8-bit codes -------------===//

#include "CPU/Attention/ByteOperands.h"
#include "CPU/Attention/Mask.h"

#include <cmath>

using namespace qrt;
using namespace qrt::cpu;

/// With fewer queries or keys, rounding takes longer than it saves.
static constexpr int64_t kFewestRounded = 48;
/// The deviation of a score, and so the relative error of a weight, from which
/// a matrix stays in floats. Most heads of real models have a third of it.
static constexpr float kLargestScoreError = 0.06f;
/// Keeps the reciprocal of a constant column's range finite.
static constexpr float kSmallestRange = 0x1p-60f;
static constexpr int32_t kSignBit = 0x80;
static_assert(kMaxTileColumns <= kBlockKeys, "the scratch holds a panel");

bool ByteOperands::suit(const Attention &call) {
  return call.hasIntegers() ||
         (call.desc.product_bits == 8 && call.keys.format == kFloatRows &&
          call.values.format == kFloatRows && call.desc.cap == 0 &&
          call.keys.width > 0 && call.keys.width <= kDeepestIntegerKeys &&
          std::min(call.rows, call.length) >= kFewestRounded);
}

ByteOperands::ByteOperands(const Attention &call, char *memory)
    : call(call), memory(memory), codeBytes(call.kernels.integerBytes),
      depth(call.keys.width), paddedDepth(roundUp(depth, kWordBytes)),
      width(call.values.width), paddedWidth(roundUp(width, kMaxLanes)),
      blocks(divideCeil(call.length, kBlockKeys)),
      keyCodes(plan.add({call.length, paddedDepth, codeBytes})),
      keyScales(plan.add({call.length, kWordBytes})),
      keyOffsets(plan.add({call.length, kWordBytes})),
      valueCodes(plan.add({blocks, kBlockKeys, paddedWidth, codeBytes})),
      columnScales(plan.add({blocks, paddedWidth, kWordBytes})),
      columnMeans(plan.add({blocks, paddedWidth, kWordBytes})),
      queryFactors(plan.add({depth, kWordBytes})),
      statistics(plan.add({4, paddedDepth + paddedWidth, kWordBytes})),
      factors(plan.add({depth + paddedWidth, kWordBytes})),
      floatRows(plan.add({kBlockKeys, std::max(depth, width), kWordBytes})),
      byteRows(plan.add({kBlockKeys, std::max(paddedDepth, width)})),
      queryRows(plan.add({kMaxTileColumns, paddedDepth, codeBytes})) {}

Range ByteOperands::getBlock(int64_t index) const {
  return {index * kBlockKeys, std::min((index + 1) * kBlockKeys, call.length)};
}

static Range intersect(Range a, Range b) {
  return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
}

ColumnStatistics ByteOperands::measure(const StoredRows &rows) const {
  float *first = at<float>(statistics);
  ColumnStatistics found = {first, first + rows.width, first + 2 * rows.width,
                            first + 3 * rows.width};
  call.kernels.attention.measureColumns(rows, found);
  return found;
}

/// The largest distance of a column from its mean; NaN unless all is finite.
static float findRange(const ColumnStatistics &columns, int64_t column) {
  float mean = columns.means[column];
  float range =
      std::max(columns.highest[column] - mean, mean - columns.lowest[column]);
  return std::isfinite(mean + range) ? std::max(range, kSmallestRange) : NAN;
}

void ByteOperands::layOutKeys(Range part, const char *codes) const {
  auto copyTo = [&](auto *row) {
    const auto *source = reinterpret_cast<const int8_t *>(codes);
    if (paddedDepth == depth)
      return (void)std::copy_n(source, part.size() * depth, row);
    for (int64_t key = 0; key < part.size(); ++key, row += paddedDepth)
      std::fill(std::copy_n(source + key * depth, depth, row),
                row + paddedDepth, 0);
  };
  char *rows = at(keyCodes + part.begin * paddedDepth * codeBytes);
  codeBytes == 1 ? copyTo(reinterpret_cast<int8_t *>(rows))
                 : copyTo(reinterpret_cast<int16_t *>(rows));
  // The tiles take the queries unsigned, with this zero point.
  int32_t zeroPoint =
      call.desc.query_zero_point + (call.queryType == QRT_U8 ? 0 : kSignBit);
  int32_t sums[kBlockKeys];
  call.kernels.sumRows(codes, sums, part.size(), depth, kSignBit, 1);
  for (int64_t key = part.begin; key < part.end; ++key)
    at<float>(keyOffsets)[key] = float(zeroPoint * (kSignBit * int32_t(depth) -
                                                    sums[key - part.begin])) *
                                 at<float>(keyScales)[key];
}

void ByteOperands::layOutValues(Range block, const char *codes) const {
  // Nothing reads the sums of the columns.
  auto *sums = at<int32_t>(factors);
  std::fill_n(sums, paddedWidth, 0);
  call.kernels.interleaveBytes(
      {codes,
       width,
       block.size(),
       int(width),
       {1, kSignBit, kSignBit, 1},
       at(valueCodes + block.begin * paddedWidth * codeBytes),
       paddedWidth * kWordBytes,
       /*planeBytes=*/0,
       sums});
}

bool ByteOperands::roundKeys(Range seen) {
  const AttentionKernels &kernels = call.kernels.attention;
  float *toKeys = at<float>(factors), *toQueries = at<float>(queryFactors);
  ColumnStatistics columns = measure(call.keys.rows(matrix, seen));
  for (int64_t column = 0; column < depth; ++column) {
    toQueries[column] = std::sqrt(findRange(columns, column));
    toKeys[column] = 1 / toQueries[column];
  }
  std::fill_n(at<float>(keyScales), call.length, 0);
  for (int64_t index = 0; index < blocks; ++index) {
    Range block = getBlock(index), part = intersect(block, seen);
    if (part.size() != block.size())
      std::memset(at(byteRows), 0, block.size() * depth);
    if (part.size() > 0) {
      kernels.normalizeRows(call.keys.rows(matrix, part), columns.means, toKeys,
                            at<float>(floatRows));
      call.kernels.quantizeRows(at<float>(floatRows), part.size(), depth,
                                at(byteRows) +
                                    (part.begin - block.begin) * depth,
                                depth, at<float>(keyScales) + part.begin);
    }
    layOutKeys(block, at(byteRows));
  }
  float squaredSteps = 0;
  for (int64_t key = seen.begin; key < seen.end; ++key)
    squaredSteps += at<float>(keyScales)[key] * at<float>(keyScales)[key];

  // Rounding a key adds |query|^2 * step^2 / 12 to the variance of a score, and
  // rounding the query about as much.
  // In self-attention the queries of padding must not decide for the others.
  columns = measure(call.queryRows(
      matrix, call.rows == call.length ? seen : Range{0, call.rows}));
  float squaredNorm = 0;
  for (int64_t column = 0; column < depth; ++column)
    squaredNorm +=
        columns.meanSquares[column] * toQueries[column] * toQueries[column];
  float variance = squaredNorm * squaredSteps / float(seen.size()) / 6;
  return std::abs(call.desc.scale) * std::sqrt(variance) <= kLargestScoreError;
}

bool ByteOperands::roundValues(Range block, Range seen) {
  int64_t first = block.begin / kBlockKeys * paddedWidth;
  float *scales = at<float>(columnScales) + first;
  float *means = at<float>(columnMeans) + first;
  Range part = intersect(block, seen);
  std::memset(at(byteRows), 0, block.size() * width);
  std::fill_n(scales, width, 0);
  std::fill_n(means, width, 0);
  float squaredRanges = 0, variances = 0;
  if (part.size() > 0) {
    StoredRows rows = call.values.rows(matrix, part);
    ColumnStatistics columns = measure(rows);
    for (int64_t column = 0; column < width; ++column) {
      float range = findRange(columns, column);
      squaredRanges += range * range;
      variances += columns.meanSquares[column] -
                   columns.means[column] * columns.means[column];
      at<float>(factors)[column] = INT8_MAX / range;
      scales[column] = range / INT8_MAX;
      means[column] = columns.means[column];
    }
    call.kernels.attention.normalizeRows(rows, means, at<float>(factors),
                                         at<float>(floatRows));
    call.kernels.quantize(
        at<float>(floatRows), at(byteRows) + (part.begin - block.begin) * width,
        part.size() * width, {1, 0, 1, 1, -INT8_MAX, INT8_MAX, 0});
  }
  layOutValues(block, at(byteRows));
  // A lone large row makes up nearly all of the variance, and the others would
  // have few codes left. In a handful of rows, the largest always does.
  constexpr float kLargestShare = 0.8f;
  constexpr int64_t kHandful = 16;
  return std::isfinite(squaredRanges) &&
         (part.size() < kHandful ||
          squaredRanges <= kLargestShare * float(part.size()) * variances);
}

bool ByteOperands::stage(int64_t next) {
  matrix = next;
  if (call.hasIntegers()) {
    std::fill_n(at<float>(keyScales), call.length, 1);
    for (int64_t index = 0; index < blocks; ++index) {
      Range block = getBlock(index);
      layOutKeys(block, call.keys.rows(matrix, block).data);
      layOutValues(block, call.values.rows(matrix, block).data);
    }
    std::fill_n(at<float>(columnScales), blocks * paddedWidth,
                call.desc.value_scale);
    std::fill_n(at<float>(columnMeans), blocks * paddedWidth, 0);
    return true;
  }

  // Scales come from several keys, and a hidden key must not reach a query
  // through them. So all queries must see the same keys.
  Range seen = Mask(call, matrix, /*skipsHidden=*/true).findCommonKeys();
  if (seen.size() <= 0 || !roundKeys(seen))
    return false;
  for (int64_t index = 0; index < blocks; ++index)
    if (!roundValues(getBlock(index), seen))
      return false;
  return true;
}

const char *ByteOperands::stageQueries(Range rows, float *scales) const {
  StoredRows source = call.queryRows(matrix, rows);
  char *codes = at(byteRows);
  if (paddedDepth != depth)
    std::memset(codes, 0, rows.size() * paddedDepth);
  if (call.hasIntegers()) {
    for (int64_t row = 0; row < rows.size(); ++row)
      std::memcpy(codes + row * paddedDepth, source.data + row * depth, depth);
  } else {
    float own[kMaxTileColumns];
    call.kernels.attention.normalizeRows(
        source, nullptr, at<float>(queryFactors), at<float>(floatRows));
    call.kernels.quantizeRows(at<float>(floatRows), rows.size(), depth, codes,
                              paddedDepth, own);
    for (int64_t row = 0; row < rows.size(); ++row)
      scales[row] *= own[row];
  }
  (codeBytes == 1 ? call.kernels.stageBytes : call.kernels.stageBytesAsShorts)(
      codes, at(queryRows), rows.size() * paddedDepth,
      call.queryType == QRT_U8 ? 0 : kSignBit);
  return at(queryRows);
}

void ByteOperands::describeBlock(Range keys, AttentionBlock &block) const {
  int64_t keyStride = paddedDepth * codeBytes;
  block.keys = {at(keyCodes + keys.begin * keyStride), keyStride, keys.size(),
                steps()};
  block.values = {at(valueCodes + keys.begin * paddedWidth * codeBytes),
                  paddedWidth * kWordBytes, keys.size(), width};
  block.keyScales = at<float>(keyScales) + keys.begin;
  block.keyOffsets = at<float>(keyOffsets) + keys.begin;
  int64_t first = keys.begin / kBlockKeys * paddedWidth;
  block.columnScales = at<float>(columnScales) + first;
  block.columnMeans = at<float>(columnMeans) + first;
  block.hasCoarseWeights = !call.hasIntegers();
}
