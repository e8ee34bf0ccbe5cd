//===- Gptq.cpp - The packed weights of GPTQ, versions 1 and 2 ------------===//

#include "Formats/Checkpoints/Overrides.h"
#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

static constexpr int kWidths[] = {2, 3, 4, 8};

static llvm::Expected<bool> isVersion1(const PackedLayer &layer) {
  const llvm::json::Object &config = layer.config.values;
  StringRef implied =
      config.getBoolean("is_marlin_format").value_or(false) ? "marlin" : "gptq";
  std::string format =
      config.getString("checkpoint_format")
          .value_or(config.getString("format").value_or(implied))
          .lower();
  if (format != "gptq" && format != "gptq_v2")
    return layer.failConfig("unknown format " + quote(format) +
                            "; expected gptq or gptq_v2");
  StringRef word = config.getString("pack_dtype").value_or("int32");
  if (word != "int32" && word != "torch.int32")
    return layer.failConfig("unknown pack_dtype " + quote(word) +
                            "; expected int32");
  return format == "gptq";
}

static llvm::Expected<int> getBits(const PackedLayer &layer,
                                   const ArrayLayout &codes) {
  int64_t bits = layer.config.values.getInteger("bits").value_or(0);
  if (!llvm::is_contained(kWidths, bits))
    return layer.failConfig("unknown bit width " + Twine(bits) +
                            "; expected 2, 3, 4 or 8");
  if (!hasOverrides(layer))
    return bits;
  llvm::Expected<ArrayLayout> zeros = layer.getLayout("qzeros", 2);
  if (!zeros)
    return zeros.takeError();
  auto fits = [&](int width) {
    return getNumWords(codes.shape[1], width) == zeros->shape[1];
  };
  const int *other = llvm::find_if(kWidths, fits);
  return fits(bits) || other == std::end(kWidths) ? bits : *other;
}

/// Returns the number of groups in the file.
static llvm::Expected<int64_t> readGroups(PackedLayer &layer,
                                          MatrixBuilder &builder) {
  llvm::Expected<ArrayLayout> scales = layer.getLayout("scales", 2);
  if (!scales)
    return scales.takeError();
  int64_t numGroups = scales->shape[0];
  if (scales->shape[1] != layer.rows)
    return layer.fail("scales", "expected shape " +
                                    formatShape({-1, layer.rows}) +
                                    ", but got " + formatShape(scales->shape));
  if (layer.find("g_idx")) {
    llvm::Expected<std::vector<int32_t>> groups =
        layer.readIndices("g_idx", layer.columns);
    if (!groups)
      return groups.takeError();
    if (llvm::Error error = builder.setGroupOfEachColumn(*groups, numGroups))
      return layer.fail("g_idx", toString(std::move(error)));
    return numGroups;
  }
  if (numGroups > 1 &&
      layer.config.values.getBoolean("desc_act").value_or(false) &&
      !layer.config.values.getBoolean("static_groups").value_or(false))
    return layer.fail("g_idx", "it is missing, but the config has desc_act");
  llvm::Expected<int64_t> size = findGroupSize(
      layer, layer.config.values.getInteger("group_size").value_or(-1),
      numGroups);
  if (!size)
    return size;
  builder.setGroupSize(*size);
  return getNumGroups(layer.columns, *size);
}

/// [groups, rows]. Version 1 stores each zero point less one.
static std::vector<uint8_t> decodeZeroPoints(PackedLayer &layer,
                                             const HostTensor &stored, int bits,
                                             bool isOffByOne) {
  ArrayRef<uint32_t> words(static_cast<const uint32_t *>(stored.data),
                           getNumElements(stored.shape));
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

llvm::Expected<PackedMatrix> readGptq(PackedLayer &layer) {
  llvm::Expected<bool> isOffByOne = isVersion1(layer);
  if (!isOffByOne)
    return isOffByOne.takeError();
  return readGptqVersion(layer, *isOffByOne);
}

llvm::Expected<PackedMatrix> readGptqVersion(PackedLayer &layer,
                                             bool isOffByOne) {
  llvm::Expected<ArrayLayout> codes = layer.getLayout("qweight", 2);
  if (!codes)
    return codes.takeError();
  llvm::Expected<int> bits = getBits(layer, *codes);
  if (!bits)
    return bits.takeError();
  if (llvm::Error error =
          layer.completeShape(codes->shape[1], codes->shape[0] * 32 / *bits))
    return error;

  HostTensor words, scales, zeros;
  if (llvm::Error error =
          layer
              .read("qweight", QRT_I32,
                    {getNumWords(layer.columns, *bits), layer.rows})
              .moveInto(words))
    return error;
  MatrixBuilder builder(layer.rows, layer.columns, *bits);
  llvm::Expected<int64_t> numGroups = readGroups(layer, builder);
  if (!numGroups)
    return numGroups.takeError();
  if (llvm::Error error =
          layer.readScales("scales", {*numGroups, layer.rows}).moveInto(scales))
    return error;
  if (llvm::Error error =
          layer
              .read("qzeros", QRT_I32,
                    {*numGroups, getNumWords(layer.rows, *bits)})
              .moveInto(zeros))
    return error;
  builder.setScales(scales, MatrixBuilder::Order::GroupsByRows);
  builder.setZeroPoints(decodeZeroPoints(layer, zeros, *bits, isOffByOne),
                        MatrixBuilder::Order::GroupsByRows);
  forEachColumn(words, [&](int64_t row, const uint32_t *column) {
    builder.setPackedCodes(row, column);
  });
  return builder.finish();
}

} // namespace mlir::qgraph
