//===- Repacking.cpp - Bringing codes into the portable layout ------------===//

#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

static_assert(llvm::endianness::native == llvm::endianness::little,
              "a stream of words is read as a stream of bytes");

/// The words of a cache line.
static constexpr int64_t kTile = 16;

int64_t getNumGroups(int64_t columns, int64_t groupSize) {
  return groupSize > 0 ? columns / groupSize + (columns % groupSize != 0) : 1;
}

void unpackBits(const uint32_t *words, int bits,
                MutableArrayRef<uint8_t> values) {
  uint64_t pending = 0;
  int numPending = 0;
  for (uint8_t &value : values) {
    if (numPending < bits) {
      pending |= uint64_t{*words++} << numPending;
      numPending += 32;
    }
    value = pending & ((1U << bits) - 1);
    pending >>= bits;
    numPending -= bits;
  }
}

void forEachColumn(const HostTensor &words,
                   function_ref<void(int64_t, const uint32_t *)> visit) {
  int64_t height = words.shape[0], width = words.shape[1];
  if (height == 0 || width == 0)
    return;
  // With a stride that is a power of two, the columns would evict each other.
  int64_t stride = height + kTile;
  std::vector<uint32_t> columns(std::min(kTile, width) * stride);
  for (int64_t first = 0; first < width; first += kTile) {
    int64_t count = std::min(kTile, width - first);
    const uint32_t *input = static_cast<const uint32_t *>(words.data) + first;
    for (int64_t y = 0; y < height; ++y)
      for (int64_t x = 0; x < count; ++x)
        columns[x * stride + y] = input[y * width + x];
    for (int64_t x = 0; x < count; ++x)
      visit(first + x, &columns[x * stride]);
  }
}

static bool hasDefaultZeroPoints(const PackedMatrix &matrix) {
  for (auto next = matrix.zeroPoints.begin(); next != matrix.zeroPoints.end();)
    for (int32_t bits : matrix.groupBits)
      if (*next++ != 1 << (bits - 1))
        return false;
  return true;
}

void dropDefaults(PackedMatrix &matrix) {
  if (llvm::is_sorted(matrix.permutation))
    matrix.permutation.clear();
  if (hasDefaultZeroPoints(matrix))
    matrix.zeroPoints.clear();
}

MatrixBuilder::MatrixBuilder(int64_t rows, int64_t columns, int bits,
                             const ColumnGroups &groups)
    : bits(bits), numStoredGroups(groups.count) {
  matrix.rows = rows;
  matrix.columns = columns;
  // Without rows, the size of the file does not bound the number of groups.
  if (rows == 0 || (groups.ofColumn.empty() && groups.size <= 0))
    addGroup(0, columns);
  else if (!groups.ofColumn.empty())
    sortColumns(groups.ofColumn);
  else
    for (int64_t first = 0; first < columns; first += groups.size)
      addGroup(first / groups.size, std::min(groups.size, columns - first));
  matrix.codes.resize(rows * rowBytes);
}

void MatrixBuilder::addGroup(int64_t storedGroup, int64_t size) {
  if (size == 0)
    return;
  if (!matrix.groupSizes.empty() &&
      int64_t{matrix.groupSizes.back()} * bits % 8 != 0)
    isUnpadded = false;
  storedGroups.push_back(storedGroup);
  matrix.groupBits.push_back(bits);
  matrix.groupSizes.push_back(size);
  rowBytes += getGroupBytes(bits, size);
}

/// Brings the columns of each group together.
void MatrixBuilder::sortColumns(ArrayRef<int32_t> groups) {
  // A counting sort: `next` holds sizes, and then positions.
  std::vector<int32_t> next(numStoredGroups);
  for (int32_t group : groups)
    ++next[group];
  for (int64_t group = 0, position = 0; group < numStoredGroups; ++group) {
    addGroup(group, next[group]);
    position += std::exchange(next[group], position);
  }
  if (!llvm::is_sorted(groups)) {
    matrix.permutation.resize(groups.size());
    for (auto [column, group] : llvm::enumerate(groups))
      matrix.permutation[next[group]++] = column;
  }
}

void MatrixBuilder::setCodes(int64_t row, const uint8_t *codes) {
  uint8_t *output = matrix.codes.data() + row * rowBytes;
  const int32_t *order =
      matrix.permutation.empty() ? nullptr : matrix.permutation.data();
  // A member would be loaded again after each store of a byte.
  const int width = bits;
  int64_t position = 0;
  for (int64_t size : matrix.groupSizes) {
    // Eight codes fill whole bytes.
    for (; size > 0; size -= 8) {
      int64_t count = std::min<int64_t>(size, 8);
      uint64_t chunk = 0;
      for (int64_t i = 0; i < count; ++i, ++position)
        chunk |= uint64_t{codes[order ? order[position] : position]}
                 << (i * width);
      for (int64_t done = 0; done < count * width; done += 8)
        *output++ = chunk >> done;
    }
  }
}

void MatrixBuilder::setPackedCodes(int64_t row, const uint32_t *words) {
  if (matrix.permutation.empty() && isUnpadded &&
      matrix.columns * bits % 8 == 0) {
    std::copy_n(reinterpret_cast<const uint8_t *>(words), rowBytes,
                matrix.codes.data() + row * rowBytes);
    return;
  }
  unpacked.resize(matrix.columns);
  unpackBits(words, bits, unpacked);
  setCodes(row, unpacked.data());
}

template <typename T>
void MatrixBuilder::gather(const void *table, Order order, void *output) const {
  int64_t rowStride = 0, groupStride = 0, numGroups = storedGroups.size();
  if (order == Order::RowsByGroups) {
    rowStride = numStoredGroups;
    groupStride = 1;
  } else if (order == Order::GroupsByRows) {
    rowStride = 1;
    groupStride = matrix.rows;
  }
  for (int64_t first = 0; numGroups > 0 && first < matrix.rows; first += kTile)
    for (int64_t group = 0; group < numGroups; ++group)
      for (int64_t row = first; row < std::min(first + kTile, matrix.rows);
           ++row)
        static_cast<T *>(output)[row * numGroups + group] =
            static_cast<const T *>(
                table)[row * rowStride + storedGroups[group] * groupStride];
}

void MatrixBuilder::setScales(const HostTensor &scales, Order order) {
  int64_t size = getElementSize(scales.dtype);
  matrix.scaleType = scales.dtype;
  matrix.scales.resize(matrix.rows * storedGroups.size() * size);
  if (size == sizeof(uint16_t))
    gather<uint16_t>(scales.data, order, matrix.scales.data());
  else
    gather<uint32_t>(scales.data, order, matrix.scales.data());
}

void MatrixBuilder::setZeroPoints(ArrayRef<uint8_t> zeroPoints, Order order) {
  matrix.zeroPoints.resize(matrix.rows * storedGroups.size());
  gather<uint8_t>(zeroPoints.data(), order, matrix.zeroPoints.data());
}

PackedMatrix MatrixBuilder::finish() {
  dropDefaults(matrix);
  return std::move(matrix);
}

} // namespace mlir::qgraph
