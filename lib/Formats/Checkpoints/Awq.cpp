//===- Awq.cpp - The packed weights of AWQ's GEMM kernels -----------------===//

#include "Formats/Checkpoints/Overrides.h"
#include "Formats/Checkpoints/Repacking.h"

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

static llvm::Error readZeroPoints(PackedLayer &layer, int64_t numGroups,
                                  MatrixBuilder &builder) {
  if (!layer.config.values.getBoolean("zero_point").value_or(true) &&
      !layer.find("qzeros"))
    return llvm::Error::success();
  int64_t width = getNumWords(layer.rows, kBits);
  llvm::Expected<HostTensor> stored =
      layer.read("qzeros", QRT_I32, {numGroups, width});
  if (!stored)
    return stored.takeError();
  const auto *words = static_cast<const uint32_t *>(stored->data);
  std::vector<uint8_t> zeros(numGroups * layer.rows);
  for (size_t at = 0; at < zeros.size(); words += width)
    for (int64_t row = 0; row < layer.rows; ++row)
      zeros[at++] = getField(words[row / kPerWord], row);
  builder.setZeroPoints(zeros, MatrixBuilder::Order::GroupsByRows);
  return llvm::Error::success();
}

llvm::Expected<PackedMatrix> readAwq(PackedLayer &layer) {
  // Other versions have the same names for other layouts.
  for (StringRef key : {"version", "format", "checkpoint_format"})
    if (StringRef version = layer.config.values.getString(key).value_or("gemm");
        !version.equals_insensitive("gemm"))
      return layer.failConfig("unknown " + key + " " + quote(version) +
                              "; expected gemm");
  if (int64_t bits = getInteger(layer, "bits", "w_bit"); bits != kBits)
    return layer.failConfig("unknown bit width " + Twine(bits) +
                            "; expected 4");
  llvm::Expected<ArrayLayout> codes = layer.getLayout("qweight", 2);
  if (!codes)
    return codes.takeError();
  if (llvm::Error error =
          layer.completeShape(codes->shape[1] * kPerWord, codes->shape[0]))
    return error;

  auto table = llvm::expectedToOptional(layer.getLayout("scales", 2));
  int64_t groupSize = getInteger(layer, "group_size", "q_group_size");
  if (llvm::Error error =
          findGroupSize(layer, groupSize, table ? table->shape[0] : 0)
              .moveInto(groupSize))
    return error;
  int64_t numGroups = getNumGroups(layer.columns, groupSize);
  HostTensor words, scales;
  if (llvm::Error error =
          layer
              .read("qweight", QRT_I32,
                    {layer.columns, getNumWords(layer.rows, kBits)})
              .moveInto(words))
    return error;
  if (llvm::Error error =
          layer.readScales("scales", {numGroups, layer.rows}).moveInto(scales))
    return error;
  MatrixBuilder builder(layer.rows, layer.columns, kBits);
  builder.setGroupSize(groupSize);
  builder.setScales(scales, MatrixBuilder::Order::GroupsByRows);
  if (llvm::Error error = readZeroPoints(layer, numGroups, builder))
    return error;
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
