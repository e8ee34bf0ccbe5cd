//===- PackedFormatsTest.cpp - Decoding each packed format ----------------===//

#include "CheckpointFixture.h"
#include "Formats/Tensors/TensorFile.h"

#include <cmath>

namespace mlir::qgraph {

using PackedFormatsTest = CheckpointFixture;
using llvm::cantFail;

static constexpr StringRef kAwq =
    R"({"quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM"})";

static void expectGolden(StringRef path) {
  SCOPED_TRACE(path.str());
  Checkpoint checkpoint = cantFail(Checkpoint::open(path));
  StoredArray array = cantFail(checkpoint.lookup("expected")->openWhole());
  HostTensor expected =
      cantFail(array.readRows(0, array.getNumRows(), QRT_F32));
  int64_t columns = expected.shape[0], stride = expected.shape[1];
  int64_t rows = path.contains("exl2_padded") ? 44 : stride;
  std::optional<PackedMatrix> matrix;
  ASSERT_EQ(toString(checkpoint.readPacked("layer.weight", rows, columns)
                         .moveInto(matrix)),
            "");
  ASSERT_TRUE(matrix);
  std::vector<double> values = decode(*matrix);
  int exponent = path.contains("_bf16.") ? -8 : -11;
  for (int64_t n = 0; n < rows; ++n) {
    for (int64_t k = 0; k < columns; ++k) {
      double wanted = getElement(expected, k * stride + n);
      ASSERT_NEAR(values[n * columns + k], wanted,
                  std::ldexp(std::abs(wanted), exponent) + 0x1p-25);
    }
  }
  for (const CheckpointTensor &tensor : checkpoint.getTensors())
    EXPECT_EQ(tensor.isUsed, tensor.entry.name != "expected");
}

TEST_F(PackedFormatsTest, GoldenFiles) {
  const char *data = std::getenv("QGRAPH_TEST_DATA");
  if (!data || !*data)
    GTEST_SKIP() << "QGRAPH_TEST_DATA does not name the folder of test data";
  std::vector<std::string> paths;
  ASSERT_EQ(
      toString(
          listFolder(data + std::string("/packed-weights")).moveInto(paths)),
      "");
  llvm::erase_if(paths, [](StringRef path) { return !getFormatOfPath(path); });
  EXPECT_EQ(paths.size(), 14U);
  llvm::for_each(paths, expectGolden);
}

TEST_F(PackedFormatsTest, Gptq) {
  for (int bits : {2, 3, 4, 8}) {
    for (int64_t groupSize : {7, 24, 100}) {
      for (bool isPermuted : {false, true}) {
        TestLayer layer{19, 96, groupSize, bits, isPermuted};
        writeModel(layer.asGptq("fc", 1),
                   layer.getGptqConfig(R"("sym": false)"));
        expectValues(layer);
        writeModel(layer.asGptq(), layer.getGptqConfig());
        EXPECT_EQ(expectValues(layer).permutation.empty(),
                  !isPermuted || groupSize > 96);
      }
    }
  }
}

TEST_F(PackedFormatsTest, GptqSortsStablyAndDropsEmptyGroups) {
  TestLayer layer{8, 8, 3};
  TestTensors tensors = layer.asGptq();
  tensors["fc.g_idx"] = {QRT_I32, {8}, {2, 0, 2, 2, 0, 2, 2, 0}};
  writeModel(tensors, layer.getGptqConfig());
  PackedMatrix matrix = cantFail(read());
  EXPECT_EQ(matrix.groupSizes, std::vector({3, 5}));
  EXPECT_EQ(matrix.permutation, std::vector({1, 4, 7, 0, 2, 3, 5, 6}));
  EXPECT_EQ(decode(matrix)[0],
            (layer.getCode(0, 0) - layer.getZero(0, 2)) * layer.getScale(0, 2));
}

TEST_F(PackedFormatsTest, GptqZeroPointsOfVersion1) {
  TestLayer layer{8, 32, 32, 4, false, /*isSymmetric=*/true};
  for (int version : {1, 2}) {
    writeModel(layer.asGptq("fc", version),
               layer.getGptqConfig(R"("sym": true)"));
    EXPECT_TRUE(expectValues(layer).zeroPoints.empty());
    EXPECT_EQ(checkpoint.getWarnings().empty(), version == 1);
  }
  TestTensors tensors = layer.asGptq();
  tensors["fc.qzeros"].values = {0x76543210 - 0x11111111};
  writeModel(tensors, layer.getGptqConfig(R"("sym": false)"));
  EXPECT_EQ(cantFail(read()).zeroPoints,
            std::vector<uint8_t>({0, 1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(checkpoint.getWarnings().size(), 1U);
}

TEST_F(PackedFormatsTest, GptqOverrides) {
  TestLayer layer{40, 64, 16, 8};
  writeModel(layer.asGptq("fc", 1),
             TestLayer().getGptqConfig(R"("dynamic": {"fc": {"bits": 8}})"));
  expectValues(layer);
}

TEST_F(PackedFormatsTest, Awq) {
  TestLayer layer{136};
  writeModel(layer.asAwq(), kAwq);
  EXPECT_EQ(expectValues(layer).scaleType, QRT_F16);
}

TEST_F(PackedFormatsTest, CompressedTensors) {
  for (int bits = 2; bits <= 8; ++bits) {
    for (int64_t columns : {4, 40, 100}) {
      TestLayer layer{35, columns, 16, bits, /*isPermuted=*/columns == 40};
      for (bool isLoose : {false, true}) {
        writeModel(layer.asPackQuantized(isLoose), layer.getCompressedConfig());
        EXPECT_EQ(expectValues(layer).scaleType, QRT_BF16);
      }
      layer.isPermuted = false;
      TestTensors plain = layer.asIntQuantized(), old = layer.asPackQuantized();
      old["fc.weight_zero_point"] = plain["fc.weight_zero_point"];
      old["fc.weight_g_idx"] = {
          QRT_I32, {columns}, std::vector<double>(columns, -1)};
      for (const TestTensors &tensors : {plain, old}) {
        writeModel(tensors, layer.getCompressedConfig());
        expectValues(layer);
      }
    }
  }
}

TEST_F(PackedFormatsTest, CompressedTensorsStrategies) {
  TestLayer layer{5, 64, 64};
  writeModel(layer.asPackQuantized(), layer.getCompressedConfig("channel"));
  expectValues(layer);
  writeModel({{"fc.weight", {QRT_I8, {2, 2}, {-8, 0, 1, 7}}},
              {"fc.weight_scale", {QRT_F32, {1}, {2}}},
              {"fc.weight_zero_point", {QRT_I8, {1}, {-1}}}},
             layer.getCompressedConfig("tensor"));
  EXPECT_EQ(decode(cantFail(read())), std::vector<double>({-14, 2, 4, 16}));
}

TEST_F(PackedFormatsTest, CompressedTensorsChoosesAmongSchemes) {
  TestLayer layer{8, 64, 32, 8};
  auto write = [&](StringRef other, StringRef target) {
    writeModel(
        layer.asPackQuantized(),
        (R"({"quant_method": "compressed-tensors", )"
         R"("format": "pack-quantized", "config_groups": {"a": {"weights": {)" +
         other + R"(}}, "b": {"weights": {"group_size": 32}, "targets": [")" +
         target + R"("]}}})")
            .str());
  };
  write(R"("num_bits": 4, "group_size": 32)", "Linear");
  expectValues(layer);
  write(R"("group_size": 48)", "fc");
  expectValues(layer);
  write(R"("group_size": 48)", "Linear");
  expectError(read().takeError(), "several of the config_groups fit");
}

TEST_F(PackedFormatsTest, Exl2DropsPadding) {
  for (int bits : {2, 3, 4, 5, 6, 8}) {
    TestLayer layer{32, 96, 64, bits};
    writeTensors(layer.asExl2());
    auto get = [&](int64_t n, int64_t k) {
      return (layer.getCode(n, (k + 1) % 96) - (1 << (bits - 1))) *
             (n % 16 + 1) * (n % 16 + 1);
    };
    EXPECT_EQ(decode(cantFail(read(20, 96))),
              makeMatrix(QRT_F64, 20, 96, get).values);
  }
}

TEST_F(PackedFormatsTest, ManyPermutedColumns) {
  TestLayer layer{1, 140'032, 128, 8, /*isPermuted=*/true};
  writeModel(layer.asGptq(), layer.getGptqConfig());
  expectValues(layer);
  writeModel(layer.asExl2(), "{}");
  EXPECT_EQ(cantFail(read()).permutation[0], layer.columns - 1);
}

TEST_F(PackedFormatsTest, EmptyMatrices) {
  for (TestLayer layer : {TestLayer{0, 64}, TestLayer{8, 0}, TestLayer{0, 0}}) {
    for (const auto &[tensors, config] :
         std::vector<std::pair<TestTensors, std::string>>{
             {layer.asGptq(), layer.getGptqConfig()},
             {layer.asAwq(), kAwq.str()},
             {layer.asExl2(), "{}"},
             {layer.asPackQuantized(), layer.getCompressedConfig()},
             {layer.asIntQuantized(), layer.getCompressedConfig()}}) {
      writeModel(tensors, config);
      PackedMatrix matrix = expectValues(layer);
      EXPECT_EQ(matrix.rows + matrix.columns, layer.rows + layer.columns);
    }
  }
}

TEST_F(PackedFormatsTest, MissingOrMisshapenTensors) {
  TestLayer layer;
  for (const auto &[tensors, config] :
       std::vector<std::pair<TestTensors, std::string>>{
           {layer.asGptq(), layer.getGptqConfig()},
           {layer.asAwq(), kAwq.str()},
           {layer.asExl2(), "{}"},
           {layer.asPackQuantized(), layer.getCompressedConfig()}}) {
    for (const auto &[name, tensor] : tensors) {
      std::string subject = "tensor '" + name + "' of '@/model.safetensors'";
      TestTensors damaged = tensors;
      damaged[name].shape[0] *= 2;
      llvm::append_range(damaged[name].values, tensor.values);
      writeModel(damaged, config);
      expectError(read(layer.rows, layer.columns).takeError(),
                  name == "fc.q_weight" ? "groups do not add up" : subject);
      damaged.erase(name);
      writeModel(damaged, config);
      bool isCodes = llvm::is_contained(
          {"fc.qweight", "fc.q_weight", "fc.weight_packed"}, name);
      if (!isCodes)
        expectError(read().takeError(), subject + " is missing");
    }
  }
}

TEST_F(PackedFormatsTest, BadValues) {
  TestLayer layer{8, 64, 32, 4, /*isPermuted=*/true};
  auto expect = [&](TestTensors tensors, StringRef config,
                    const std::string &name, int index, double value,
                    const std::string &message) {
    tensors[name].values[index] = value;
    writeModel(tensors, config);
    expectError(read().takeError(),
                "tensor '" + name + "' of '@/model.safetensors': " + message);
  };
  expect(layer.asExl2(), "{}", "fc.q_invperm", 5, 1, "not a permutation");
  expect(layer.asExl2(), "{}", "fc.q_invperm", 5, 64, "not a permutation");
  expect(layer.asExl2(), "{}", "fc.q_groups", 0, 7,
         "group 0 has unknown bit width 7");
  for (auto [index, value] : {std::pair(0, 2), {1, 1}, {3, 9}})
    expect(layer.asExl2(), "{}", "fc.q_groups", index, value,
           "groups do not add up");
  std::string config = layer.getGptqConfig();
  expect(layer.asGptq(), config, "fc.g_idx", 3, 2, "element 3 is 2, but");
  expect(layer.asGptq(), config, "fc.g_idx", 3, -1, "element 3 is -1, but");
  expect(layer.asGptq(), config, "fc.scales", 1, INFINITY,
         "element 1 is infinite");
  config = layer.getCompressedConfig();
  expect(layer.asPackQuantized(), config, "fc.weight_g_idx", 0, 9,
         "element 0 is 9");
  expect(layer.asIntQuantized(), config, "fc.weight", 2, 8,
         "element 2 is 8, which");
}

TEST_F(PackedFormatsTest, BadConfigs) {
  TestLayer layer;
  for (const auto &[config, message] :
       std::initializer_list<std::pair<StringRef, std::string>>{
           {R"({"quant_method": "aqlm"})", "unknown method 'aqlm'"},
           {R"({"bits": 5})", "unknown bit width 5"},
           {R"({"bits": 4, "format": "marlin"})", "unknown format 'marlin'"},
           {R"({"bits": 4, "pack_dtype": "int16"})", "unknown pack_dtype"},
           {R"({"w_bit": 3})", "unknown bit width 3"},
           {R"({"w_bit": 4, "version": "gemv"})", "unknown version 'gemv'"}}) {
    writeModel(layer.asGptq(), config);
    expectError(read().takeError(),
                "tensor 'fc.qweight' of '@/model.safetensors': config in "
                "'@/config.json': " +
                    message);
  }
  writeModel(layer.asPackQuantized(), layer.getCompressedConfig("block"));
  expectError(read().takeError(), "unknown strategy 'block'");
  writeModel({{"fc.codes", {QRT_I8, {1}, {0}}}}, R"({"quant_method": "aqlm"})");
  expectError(read().takeError(), "tensor 'fc.codes' of");
}

} // namespace mlir::qgraph
