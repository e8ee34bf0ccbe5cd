//===- Exl2.cpp - The packed weights of ExLlamaV2 -------------------------===//

#include "Formats/Checkpoints/PackedLayer.h"
#include "Runtime/Common/Floats.h"

#include <cstring>

namespace mlir::qgraph {

static constexpr int kScaleBits = 4;
static constexpr int64_t kRowAlignment = 32;

/// The table holds each group's width and its first word in a column.
static void readGroups(PackedLayer &layer, int64_t numWords,
                       PackedMatrix &matrix) {
  std::vector<int32_t> table = layer.readIndices("q_groups", -1);
  if (table.size() % 2 != 0)
    return layer.fail("q_groups", "expected two elements for each group");
  // The starts are unsigned, though their type is not.
  auto getStart = [&](size_t at) -> int64_t {
    if (at == table.size())
      return numWords;
    return table[at + 1] < 0 ? uint16_t(table[at + 1]) : table[at + 1];
  };
  int64_t total = 0;
  for (size_t at = 0; at < table.size(); at += 2) {
    int32_t bits = table[at];
    if (!llvm::is_contained({2, 3, 4, 5, 6, 8}, bits))
      return layer.fail("q_groups",
                        "group " + Twine(at / 2) + " has unknown bit width " +
                            Twine(bits) + "; expected 2, 3, 4, 5, 6 or 8");
    int64_t length = getStart(at + 2) - getStart(at);
    if (length <= 0 || length * 32 % bits != 0)
      return layer.fail("q_groups", "groups do not add up: group " +
                                        Twine(at / 2) + " has " +
                                        Twine(length) + " words for codes of " +
                                        Twine(bits) + " bits");
    matrix.groupBits.push_back(bits);
    matrix.groupSizes.push_back(length * 32 / bits);
    total += length * 32 / bits;
    if (total > matrix.columns)
      break;
  }
  if (getStart(0) != 0 || total != matrix.columns)
    return layer.fail("q_groups", "groups do not add up to " +
                                      Twine(matrix.columns) + " inputs in " +
                                      Twine(numWords) + " words");
}

static void readPermutation(PackedLayer &layer, PackedMatrix &matrix) {
  std::vector<int32_t> positions =
      layer.readIndices("q_invperm", matrix.columns);
  matrix.permutation.assign(positions.size(), -1);
  for (auto [column, position] : llvm::enumerate(positions)) {
    bool isInRange = position >= 0 && position < matrix.columns;
    if (!isInRange || matrix.permutation[position] >= 0)
      return layer.fail(
          "q_invperm",
          "not a permutation: element " + Twine(column) + " is " +
              Twine(position) +
              (isInRange ? ", like an earlier one" : ", out of range"));
    matrix.permutation[position] = column;
  }
}

/// A scale is (code + 1)^2 / 256 of the largest scale of its group, in f16.
static void readScales(PackedLayer &layer, int64_t paddedRows,
                       PackedMatrix &matrix) {
  int64_t numGroups = matrix.groupBits.size();
  int64_t numWords = getNumWords(paddedRows, kScaleBits);
  HostTensor words = layer.read("q_scale", QRT_I32, {numGroups, numWords});
  HostTensor maxima = layer.readScales("q_scale_max", numGroups);
  if (layer.hasFailed())
    return;
  if (maxima.dtype != QRT_F16)
    return layer.fail("q_scale_max", "expected f16 elements, but got " +
                                         getName(maxima.dtype));

  matrix.scaleType = QRT_F16;
  matrix.scales.resize(matrix.rows * numGroups * sizeof(uint16_t));
  std::vector<uint8_t> codes(numGroups ? matrix.rows : 0);
  for (int64_t group = 0; group < numGroups; ++group) {
    // The codes were chosen against the rounded unit, which may be subnormal.
    double unit =
        qrt::floatOfHalf(qrt::halfOfDouble(getElement(maxima, group) / 256));
    uint16_t levels[1 << kScaleBits];
    for (int code = 0; code < 1 << kScaleBits; ++code)
      levels[code] = qrt::halfOfDouble((code + 1) * (code + 1) * unit);
    unpackBits(static_cast<const uint32_t *>(words.data) + group * numWords,
               kScaleBits, codes);
    for (int64_t row = 0; row < matrix.rows; ++row)
      std::memcpy(&matrix.scales[(row * numGroups + group) * sizeof(uint16_t)],
                  &levels[codes[row]], sizeof(uint16_t));
  }
}

PackedMatrix readExl2(PackedLayer &layer) {
  SmallVector<int64_t> stored = layer.getShape("q_weight", 2);
  layer.completeShape(stored[1], layer.getShape("q_invperm", 1)[0]);
  int64_t paddedRows = layer.rows == stored[1]
                           ? layer.rows
                           : llvm::alignTo(layer.rows, kRowAlignment);
  HostTensor words = layer.read("q_weight", QRT_I32, {stored[0], paddedRows});

  PackedMatrix matrix;
  matrix.rows = layer.rows;
  matrix.columns = layer.columns;
  readPermutation(layer, matrix);
  readGroups(layer, stored[0], matrix);
  readScales(layer, paddedRows, matrix);
  if (layer.hasFailed())
    return {};
  // Groups fill whole words, so a column of the file is a row as it stands.
  int64_t rowBytes = words.shape[0] * sizeof(uint32_t);
  matrix.codes.resize(matrix.rows * rowBytes);
  forEachColumn(words, [&](int64_t row, const uint32_t *column) {
    if (row < matrix.rows)
      std::memcpy(&matrix.codes[row * rowBytes], column, rowBytes);
  });
  dropDefaults(matrix);
  return matrix;
}

} // namespace mlir::qgraph
