//===- Awq.cpp - The packed weights of AWQ's GEMM kernels -----------------===//

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

static constexpr int kBits = 4;
static constexpr int64_t kPerWord = 8;

/// A word holds eight outputs: the even ones, and then the odd ones.
static uint8_t getField(uint32_t word, int64_t output) {
  int64_t field = output % 2 * 4 + output % kPerWord / 2;
  return (word >> (field * kBits)) & 15;
}

/// Old configs have other keys.
static int64_t getInteger(const PackedLayer &layer, StringRef key,
                          StringRef oldKey) {
  const llvm::json::Object &config = layer.config.values;
  return config.getInteger(key).value_or(config.getInteger(oldKey).value_or(0));
}

/// From words of [groups, outputs / 8] to values of [groups, outputs].
static std::vector<uint8_t> unpackZeroPoints(const HostTensor &stored,
                                             int64_t rows) {
  const auto *words = static_cast<const uint32_t *>(stored.data);
  std::vector<uint8_t> zeros(stored.shape[0] * rows);
  for (size_t at = 0; at < zeros.size(); words += stored.shape[1])
    for (int64_t row = 0; row < rows; ++row)
      zeros[at++] = getField(words[row / kPerWord], row);
  return zeros;
}

PackedMatrix readAwq(PackedLayer &layer) {
  // Other versions have the same names for other layouts.
  for (StringRef key : {"version", "format", "checkpoint_format"})
    if (StringRef version = layer.config.values.getString(key).value_or("gemm");
        !version.equals_insensitive("gemm"))
      layer.failConfig("unknown " + key + " " + quote(version) +
                       "; expected gemm");
  if (int64_t bits = getInteger(layer, "bits", "w_bit"); bits != kBits)
    layer.failConfig("unknown bit width " + Twine(bits) + "; expected 4");
  SmallVector<int64_t> stored = layer.getShape("qweight", 2);
  layer.completeShape(stored[1] * kPerWord, stored[0]);

  std::optional<ArrayLayout> table = layer.findLayout("scales", 2);
  ColumnGroups groups =
      layer.findEqualGroups(getInteger(layer, "group_size", "q_group_size"),
                            table ? table->shape[0] : 0);
  int64_t width = getNumWords(layer.rows, kBits);
  HostTensor words = layer.read("qweight", QRT_I32, {layer.columns, width});
  HostTensor scales = layer.readScales("scales", {groups.count, layer.rows});
  std::optional<HostTensor> zeros;
  if (layer.config.values.getBoolean("zero_point").value_or(true) ||
      layer.find("qzeros"))
    zeros = layer.read("qzeros", QRT_I32, {groups.count, width});
  if (layer.hasFailed())
    return {};

  MatrixBuilder builder(layer.rows, layer.columns, kBits, groups);
  builder.setScales(scales, MatrixBuilder::Order::GroupsByRows);
  if (zeros)
    builder.setZeroPoints(unpackZeroPoints(*zeros, layer.rows),
                          MatrixBuilder::Order::GroupsByRows);
  std::vector<uint8_t> values(layer.rows ? layer.columns : 0);
  forEachColumn(words, [&](int64_t index, const uint32_t *column) {
    int64_t end = std::min((index + 1) * kPerWord, layer.rows);
    for (int64_t row = index * kPerWord; row < end; ++row) {
      std::transform(column, column + values.size(), values.data(),
                     [row](uint32_t word) { return getField(word, row); });
      builder.setCodes(row, values.data());
    }
  });
  return builder.finish();
}

} // namespace mlir::qgraph
