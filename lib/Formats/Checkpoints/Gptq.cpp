//===- Gptq.cpp - The packed weights of GPTQ, versions 1 and 2 ------------===//

#include "Formats/Checkpoints/PackedLayer.h"

namespace mlir::qgraph {

static constexpr int kWidths[] = {2, 3, 4, 8};

static bool isVersion1(PackedLayer &layer) {
  const llvm::json::Object &config = layer.config.values;
  StringRef implied =
      config.getBoolean("is_marlin_format").value_or(false) ? "marlin" : "gptq";
  std::string format =
      config.getString("checkpoint_format")
          .value_or(config.getString("format").value_or(implied))
          .lower();
  if (format != "gptq" && format != "gptq_v2")
    layer.failConfig("unknown format " + quote(format) +
                     "; expected gptq or gptq_v2");
  StringRef word = config.getString("pack_dtype").value_or("int32");
  if (word != "int32" && word != "torch.int32")
    layer.failConfig("unknown pack_dtype " + quote(word) + "; expected int32");
  return format == "gptq";
}

/// The config's width, unless the layer may have its own and the shape of its
/// zero points calls for another.
static int getBits(PackedLayer &layer, int64_t storedRows) {
  int64_t bits = layer.config.values.getInteger("bits").value_or(0);
  if (!llvm::is_contained(kWidths, bits))
    layer.failConfig("unknown bit width " + Twine(bits) +
                     "; expected 2, 3, 4 or 8");
  if (layer.hasFailed() || !layer.getOverrides())
    return bits;
  int64_t numWords = layer.getShape("qzeros", 2)[1];
  auto fits = [&](int width) {
    return getNumWords(storedRows, width) == numWords;
  };
  const int *other = llvm::find_if(kWidths, fits);
  return fits(bits) || other == std::end(kWidths) ? bits : *other;
}

static ColumnGroups readGroups(PackedLayer &layer) {
  const llvm::json::Object &config = layer.config.values;
  SmallVector<int64_t> scales = layer.getShape("scales", 2);
  if (scales[1] != layer.rows)
    layer.fail("scales", toString(makeShapeError({-1, layer.rows}, scales)));
  if (layer.find("g_idx")) {
    ColumnGroups groups = {scales[0], /*size=*/0,
                           layer.readIndices("g_idx", layer.columns)};
    layer.checkGroups("g_idx", groups);
    return groups;
  }
  if (scales[0] > 1 && config.getBoolean("desc_act").value_or(false) &&
      !config.getBoolean("static_groups").value_or(false))
    layer.fail("g_idx", "it is missing, but the config has desc_act");
  return layer.findEqualGroups(config.getInteger("group_size").value_or(-1),
                               scales[0]);
}

/// [groups, rows]. Version 1 stores each zero point less one.
static std::vector<uint8_t> decodeZeroPoints(PackedLayer &layer,
                                             const HostTensor &stored, int bits,
                                             bool isOffByOne) {
  ArrayRef<uint32_t> words = getElements<uint32_t>(stored);
  std::vector<uint8_t> zeros(stored.shape[0] * layer.rows);
  auto unpack = [&](const uint32_t *next) {
    for (size_t at = 0; at < zeros.size();
         at += layer.rows, next += stored.shape[1])
      unpackBits(next, bits, MutableArrayRef(zeros).slice(at, layer.rows));
  };
  unpack(words.data());
  if (!isOffByOne || zeros.empty())
    return zeros;
  if (layer.config.values.getBoolean("sym").value_or(false) &&
      zeros.front() == 1 << (bits - 1) && llvm::all_equal(zeros)) {
    layer.warn(
        "qzeros",
        "symmetric zero points are those of gptq_v2, and are read as such");
    return zeros;
  }
  uint32_t mask = (1U << bits) - 1;
  if (llvm::is_contained(zeros, mask))
    layer.warn("qzeros", "writers of GPTQ v1 disagree on zero points of 0, "
                         "which are read as GPTQModel writes them; a gptq_v2 "
                         "checkpoint must say so in its checkpoint_format");
  if (bits == 3) {
    for (uint8_t &zero : zeros)
      zero = (zero + 1) & mask;
    return zeros;
  }
  // The writer subtracts from the whole word, so borrows cross fields.
  std::vector<uint32_t> restored = words.vec();
  for (uint32_t &word : restored)
    word += UINT32_MAX / mask;
  unpack(restored.data());
  return zeros;
}

PackedMatrix readGptq(PackedLayer &layer) {
  return readGptqVersion(layer, isVersion1(layer));
}

PackedMatrix readGptqVersion(PackedLayer &layer, bool isOffByOne) {
  SmallVector<int64_t> stored = layer.getShape("qweight", 2);
  int bits = getBits(layer, stored[1]);
  if (layer.hasFailed())
    return {};
  layer.completeShape(stored[1], stored[0] * 32 / bits);
  HostTensor words = layer.read("qweight", QRT_I32,
                                {getNumWords(layer.columns, bits), layer.rows});
  ColumnGroups groups = readGroups(layer);
  HostTensor scales = layer.readScales("scales", {groups.count, layer.rows});
  HostTensor zeros = layer.read("qzeros", QRT_I32,
                                {groups.count, getNumWords(layer.rows, bits)});
  if (layer.hasFailed())
    return {};

  MatrixBuilder builder(layer.rows, layer.columns, bits, groups);
  builder.setScales(scales, MatrixBuilder::Order::GroupsByRows);
  builder.setZeroPoints(decodeZeroPoints(layer, zeros, bits, isOffByOne),
                        MatrixBuilder::Order::GroupsByRows);
  forEachColumn(words, [&](int64_t row, const uint32_t *column) {
    builder.setPackedCodes(row, column);
  });
  return builder.finish();
}

} // namespace mlir::qgraph
