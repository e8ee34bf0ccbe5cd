//===- CheckpointTest.cpp - Files, shards and configs ---------------------===//

#include "CheckpointFixture.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

using CheckpointTest = CheckpointFixture;

TEST_F(CheckpointTest, FindsTheConfig) {
  TestLayer layer;
  writeTensors(layer.asGptq());
  writeText("config.json", "{}");
  expectError(read().takeError(), "found no quantization config");
  writeText("quant_config.json", "{");
  expectError(read().takeError(), "'@/quant_config.json': malformed JSON");
  writeText("quantize_config.json", layer.getGptqConfig());
  expectValues(layer);
  auto single = llvm::cantFail(Checkpoint::open(getPath("model.safetensors")));
  EXPECT_EQ(toString(single.readPacked("fc.weight", -1, -1).takeError()), "");
  expectError(single.readPacked("other.weight", -1, -1).takeError(),
              "'other.weight' is not packed");
}

TEST_F(CheckpointTest, DenseWeightsNeedNoConfig) {
  writeModel({{"fc.weight", {QRT_F32, {1, 1}, {1}}},
              {"fc.weight_scale", {QRT_F32, {1}, {1}}}},
             "[");
  expectError(read().takeError(), "not packed");
}

TEST_F(CheckpointTest, TheIndexNamesTheShards) {
  TestLayer layer;
  TestTensors first = layer.asGptq(), second;
  writeModel(first, layer.getGptqConfig());
  second.insert(first.extract("fc.scales"));
  writeTensors(first, "a.safetensors");
  StringRef index = "model.safetensors.index.json";
  writeText(index, R"({"weight_map": {"fc.qweight": "a.safetensors", )"
                   R"("fc.scales": "b.safetensors"}})");
  expectError(read().takeError(),
              "shard 'b.safetensors' with tensor 'fc.scales' is missing");
  writeTensors({}, "b.safetensors");
  expectError(read().takeError(),
              "'@/b.safetensors': tensor 'fc.scales' is missing");
  writeTensors(second, "b.safetensors");
  expectValues(layer);
  writeText(index, R"({"weight_map": {"x": "sub/a.safetensors"}})");
  expectError(read().takeError(), "expected the name of a file in its folder");
  writeText(index, "{}");
  expectError(read().takeError(), "expected a 'weight_map'");
}

TEST_F(CheckpointTest, OffsetsPast4GB) {
  constexpr int64_t kOffset = 5'000'000'000;
  TestLayer layer{1, 8, 8};
  TestTensors tensors = layer.asGptq();
  uint32_t word = tensors.extract("fc.qweight").mapped().values[0];
  writeModel(tensors, layer.getGptqConfig());
  std::string header =
      (R"({"fc.qweight": {"dtype": "I32", "shape": [1, 1], "data_offsets": [)" +
       Twine(kOffset) + ", " + Twine(kOffset + 4) + "]}}")
          .str();
  std::error_code code;
  llvm::raw_fd_ostream os(getPath("sparse.safetensors"), code);
  llvm::support::endian::Writer writer(os, llvm::endianness::little);
  writer.write<uint64_t>(header.size());
  os << header;
  os.flush();
  expectError(
      read().takeError(),
      "tensor 'fc.qweight' of '@/sparse.safetensors': file is truncated");
  os.seek(os.tell() + kOffset);
  writer.write(word);
  os.close();
  expectValues(layer);
}

} // namespace mlir::qgraph
