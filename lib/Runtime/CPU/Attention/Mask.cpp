//===- Mask.cpp - Which keys a block of queries needs ---------------------===//

#include "CPU/Attention/Mask.h"

using namespace qrt;
using namespace qrt::cpu;

/// The matrix of an optional tensor that goes with matrix `matrix` of queries.
template <typename T>
static const T *findMatrix(const qrt_tensor *tensor, int64_t matrix,
                           int32_t repeats) {
  if (!tensor)
    return nullptr;
  int64_t index = matrix / std::max(repeats, 1) % tensor->shape[0];
  return static_cast<const T *>(tensor->data) +
         index * tensor->shape[1] * tensor->shape[2];
}

Mask::Mask(const Attention &call, int64_t matrix, bool skipsHidden)
    : call(call), skipsHidden(skipsHidden),
      bounds(
          findMatrix<int64_t>(call.bounds, matrix, call.desc.bounds_repeats)) {
  for (int term = 0; term < 2; ++term) {
    const qrt_tensor *bias = call.biases[term];
    biases[term] =
        findMatrix<float>(bias, matrix, call.desc.bias_repeats[term]);
    biasStrides[term] = bias && bias->shape[1] != 1 ? call.length : 0;
  }
}

Range Mask::findReach(Range rows) const {
  if (!bounds || !skipsHidden)
    return {0, call.length};
  int64_t first = call.length, last = -1;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    first = std::min(first, bounds[2 * row]);
    last = std::max(last, bounds[2 * row + 1]);
  }
  return {std::max<int64_t>(first, 0), std::min(last, call.length - 1) + 1};
}

Range Mask::findCommonKeys() const {
  // Older models hide a key with -10,000. No real bias comes near the second.
  constexpr float kHiding = -5000, kLowestSeen = -1000;
  Range common = {}, previousBounds = {};
  for (int64_t row = 0; row < call.rows; ++row) {
    Range seen = findReach({row, row + 1});
    if (row != 0 && seen == previousBounds && !biasStrides[0] &&
        !biasStrides[1])
      continue;
    previousBounds = seen;
    const float *terms[2] = {};
    for (int term = 0; term < 2; ++term)
      if (biases[term])
        terms[terms[0] != nullptr] = biases[term] + row * biasStrides[term];
    auto getBias = [&](int64_t key) {
      return terms[0][key] + (terms[1] ? terms[1][key] : 0);
    };
    int32_t doubtful = 0;
    if (terms[0]) {
      while (seen.size() > 0 && getBias(seen.begin) <= kHiding)
        ++seen.begin;
      while (seen.size() > 0 && getBias(seen.end - 1) <= kHiding)
        --seen.end;
      for (int64_t key = seen.begin; key < seen.end; ++key)
        doubtful |= getBias(key) < kLowestSeen;
    }
    if (doubtful || (row != 0 && !(seen == common)))
      return {};
    common = seen;
  }
  return common;
}

bool Mask::areWithinBounds(Range rows, Range keys) const {
  for (int64_t row = rows.begin; bounds && row < rows.end; ++row)
    if (bounds[2 * row] > keys.begin || bounds[2 * row + 1] < keys.end - 1)
      return false;
  return true;
}

const int32_t *Mask::merge(Range rows, Range keys, char *memory) const {
  MaskBlock block = {};
  for (int term = 0; term < 2; ++term) {
    block.biasStrides[term] = biasStrides[term];
    if (biases[term])
      block.biases[term] =
          biases[term] + rows.begin * biasStrides[term] + keys.begin;
  }
  block.bounds = bounds ? bounds + 2 * rows.begin : nullptr;
  block.firstKey = keys.begin;
  block.hidden = call.desc.hidden;
  block.rows = rows.size();
  block.keys = keys.size();
  block.stride = roundUp(keys.size(), call.kernels.lanes);
  block.flags = reinterpret_cast<int32_t *>(memory);
  block.merged = reinterpret_cast<float *>(memory) + block.stride;
  call.kernels.attention.mergeMask(block);
  return block.flags;
}

BlockBias Mask::find(Range rows, Range keys, char *memory,
                     int64_t keysPerWord) const {
  bool isWithinBounds = areWithinBounds(rows, keys);
  if (isWithinBounds && !biases[0] && !biases[1])
    return {keys};
  if (Range reach = findReach(rows);
      reach.end <= keys.begin || reach.begin >= keys.end)
    return {{keys.begin, keys.begin}};

  // Where all rows have one bias, as for padding, it is mostly 0 or hidden.
  bool areRowsAlike = isWithinBounds && !biasStrides[0] && !biasStrides[1];
  const int32_t *flags = merge(
      areRowsAlike ? Range{rows.begin, rows.begin + 1} : rows, keys, memory);
  int64_t begin = 0, end = keys.size();
  while (skipsHidden && end > 0 && !(flags[end - 1] & kKeyIsSeen))
    --end;
  while (skipsHidden && begin < end && !(flags[begin] & kKeyIsSeen))
    ++begin;
  begin -= begin % keysPerWord;
  Range needed = {keys.begin + begin, keys.begin + end};
  int32_t anyFlags = 0;
  for (int64_t key = begin; key < end; ++key)
    anyFlags |= flags[key];
  if (!(anyFlags & kKeyIsBiased))
    return {needed};
  if (areRowsAlike)
    merge(rows, keys, memory);
  int64_t stride = roundUp(keys.size(), call.kernels.lanes);
  return {needed, reinterpret_cast<float *>(memory) + stride, stride};
}
