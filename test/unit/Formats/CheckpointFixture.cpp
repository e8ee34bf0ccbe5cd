//===- CheckpointFixture.cpp - Checkpoints that tests write ---------------===//

#include "CheckpointFixture.h"

#include "Formats/Tensors/TensorFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

namespace mlir::qgraph {

TestTensor makeMatrix(qrt_dtype dtype, int64_t rows, int64_t columns,
                      Generator get) {
  TestTensor tensor{dtype, {rows, columns}, {}};
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t column = 0; column < columns; ++column)
      tensor.values.push_back(get(row, column));
  return tensor;
}

static TestTensor makeVector(qrt_dtype dtype, int64_t size,
                             function_ref<double(int64_t)> get) {
  TestTensor tensor =
      makeMatrix(dtype, size, 1, [&](int64_t i, int64_t) { return get(i); });
  tensor.shape.pop_back();
  return tensor;
}

static TestTensor transpose(const TestTensor &tensor) {
  return makeMatrix(tensor.dtype, tensor.shape[1], tensor.shape[0],
                    [&](int64_t y, int64_t x) {
                      return tensor.values[x * tensor.shape[1] + y];
                    });
}

/// Packs each row bit by bit.
static TestTensor pack(int64_t rows, int64_t columns, int bits, Generator get,
                       bool isLoose = false) {
  int used = isLoose ? 32 / bits * bits : 32;
  return makeMatrix(QRT_I32, rows, (columns * bits + used - 1) / used,
                    [&](int64_t row, int64_t index) {
                      uint32_t word = 0;
                      for (int64_t bit = 0, at = index * used;
                           bit < used && at < columns * bits; ++bit, ++at)
                        word |= (uint32_t(get(row, at / bits)) >> at % bits & 1)
                                << bit;
                      return word;
                    });
}

std::vector<double> decode(const PackedMatrix &matrix) {
  std::vector<double> values(matrix.rows * matrix.columns);
  HostTensor scales{matrix.scaleType, {}, matrix.scales.data(), nullptr};
  const uint8_t *codes = matrix.codes.data();
  for (int64_t row = 0, at = 0; row < matrix.rows; ++row) {
    int64_t position = 0;
    for (auto [bits, size] :
         llvm::zip_equal(matrix.groupBits, matrix.groupSizes)) {
      int zero =
          matrix.zeroPoints.empty() ? 1 << (bits - 1) : matrix.zeroPoints[at];
      double scale = getElement(scales, at++);
      for (int64_t i = 0; i < size; ++i, ++position) {
        int64_t column = matrix.permutation.empty()
                             ? position
                             : matrix.permutation[position];
        values[row * matrix.columns + column] =
            (int(readCode(codes, i, bits)) - zero) * scale;
      }
      codes += getGroupBytes(bits, size);
    }
  }
  return values;
}

int64_t TestLayer::getGroup(int64_t column) const {
  return (isPermuted ? column * 11 % columns : column) / groupSize;
}

int TestLayer::getCode(int64_t row, int64_t column) const {
  return (row * 131 + column * column * 37 + seed) % 1009 % (1 << bits);
}

int TestLayer::getZero(int64_t row, int64_t group) const {
  return isSymmetric ? 1 << (bits - 1)
                     : 1 + (row * 5 + group * 3 + seed) % ((1 << bits) - 1);
}

double TestLayer::getScale(int64_t row, int64_t group) const {
  return (1 + (row * 3 + group * 7) % 61) / 64.0;
}

std::vector<double> TestLayer::getValues() const {
  return makeMatrix(QRT_F64, rows, columns,
                    [&](int64_t n, int64_t k) {
                      return (getCode(n, k) - getZero(n, getGroup(k))) *
                             getScale(n, getGroup(k));
                    })
      .values;
}

static TestTensor makeScales(const TestLayer &layer, qrt_dtype dtype) {
  return makeMatrix(dtype, layer.rows, layer.getNumGroups(),
                    [&](int64_t n, int64_t g) { return layer.getScale(n, g); });
}

static TestTensor makeGroups(const TestLayer &layer) {
  return makeVector(QRT_I32, layer.columns,
                    [&](int64_t k) { return layer.getGroup(k); });
}

static TestTensor packCodes(const TestLayer &layer, bool isLoose = false) {
  return pack(
      layer.rows, layer.columns, layer.bits,
      [&](int64_t n, int64_t k) { return layer.getCode(n, k); }, isLoose);
}

static TestTensor packZeros(const TestLayer &layer, int offset,
                            bool isLoose = false) {
  return pack(
      layer.getNumGroups(), layer.rows, layer.bits,
      [&](int64_t g, int64_t n) { return layer.getZero(n, g) + offset; },
      isLoose);
}

TestTensors TestLayer::asGptq(const std::string &name, int version) const {
  TestTensors tensors = {
      {name + ".qweight", transpose(packCodes(*this))},
      {name + ".qzeros", packZeros(*this, version - 2)},
      {name + ".scales", transpose(makeScales(*this, QRT_F16))}};
  if (isPermuted)
    tensors[name + ".g_idx"] = makeGroups(*this);
  return tensors;
}

TestTensors TestLayer::asAwq() const {
  static constexpr int kOrder[] = {0, 2, 4, 6, 1, 3, 5, 7};
  auto getRow = [](int64_t field) { return field / 8 * 8 + kOrder[field % 8]; };
  return {{"fc.qweight",
           pack(columns, rows, 4,
                [&](int64_t k, int64_t i) { return getCode(getRow(i), k); })},
          {"fc.qzeros",
           pack(getNumGroups(), rows, 4,
                [&](int64_t g, int64_t i) { return getZero(getRow(i), g); })},
          {"fc.scales", transpose(makeScales(*this, QRT_F16))}};
}

TestTensors TestLayer::asPackQuantized(bool isLoose) const {
  TestTensors tensors = {
      {"fc.weight_packed", packCodes(*this, isLoose)},
      {"fc.weight_shape", {QRT_I64, {2}, {double(rows), double(columns)}}},
      {"fc.weight_scale", makeScales(*this, QRT_BF16)}};
  if (!isSymmetric)
    tensors["fc.weight_zero_point"] = transpose(packZeros(*this, 0, isLoose));
  if (isPermuted)
    tensors["fc.weight_g_idx"] = makeGroups(*this);
  return tensors;
}

TestTensors TestLayer::asIntQuantized() const {
  int middle = 1 << (bits - 1);
  return {{"fc.weight", makeMatrix(QRT_I8, rows, columns,
                                   [&](int64_t n, int64_t k) {
                                     return getCode(n, k) - middle;
                                   })},
          {"fc.weight_zero_point", makeMatrix(QRT_I8, rows, getNumGroups(),
                                              [&](int64_t n, int64_t g) {
                                                return getZero(n, g) - middle;
                                              })},
          {"fc.weight_scale", makeScales(*this, QRT_F32)}};
}

TestTensors TestLayer::asExl2() const {
  return {{"fc.q_weight", transpose(packCodes(*this))},
          {"fc.q_groups",
           makeVector(QRT_I16, 2 * getNumGroups(),
                      [&](int64_t i) {
                        return i % 2 ? int16_t(i / 2 * groupSize * bits / 32)
                                     : bits;
                      })},
          {"fc.q_scale", pack(getNumGroups(), rows, 4,
                              [](int64_t, int64_t n) { return n % 16; })},
          {"fc.q_scale_max",
           makeVector(QRT_F16, getNumGroups(), [](int64_t) { return 256; })},
          {"fc.q_invperm", makeVector(QRT_I32, columns, [&](int64_t k) {
             return (k + 1) % columns;
           })}};
}

std::string TestLayer::getGptqConfig(StringRef more) const {
  return (R"({"quant_method": "gptq", "bits": )" + Twine(bits) +
          R"(, "group_size": )" + Twine(groupSize) + ", " + more + "}")
      .str();
}

std::string TestLayer::getCompressedConfig(StringRef strategy) const {
  return (R"({"quant_method": "compressed-tensors", )"
          R"("format": "pack-quantized", "config_groups": {"a": {"weights": )"
          R"({"num_bits": )" +
          Twine(bits) + R"(, "group_size": )" + Twine(groupSize) +
          R"(, "strategy": ")" + strategy + R"(", "symmetric": )" +
          (isSymmetric ? "true" : "false") + "}}}}")
      .str();
}

void CheckpointFixture::SetUp() {
  llvm::SmallString<128> path;
  ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("checkpoint", path));
  folder = path.str();
}

void CheckpointFixture::TearDown() {
  EXPECT_FALSE(llvm::sys::fs::remove_directories(folder));
}

void CheckpointFixture::writeText(StringRef name, StringRef text) const {
  // Some file systems flush a file that is truncated, which is slow.
  ASSERT_FALSE(llvm::sys::fs::remove(getPath(name)));
  std::error_code code;
  llvm::raw_fd_ostream os(getPath(name), code);
  ASSERT_FALSE(code);
  os << text;
}

static std::string encode(const TestTensor &tensor) {
  ElementType type = ElementType::get(tensor.dtype);
  std::string bytes;
  for (double value : tensor.values) {
    auto bits = type.isFloat() ? 0 : int64_t(value);
    char *element = reinterpret_cast<char *>(&bits);
    if (type.isFloat())
      llvm::cantFail(convertElements(ElementType::get(QRT_F64),
                                     reinterpret_cast<char *>(&value), type,
                                     element, 1));
    bytes.append(element, type.size);
  }
  return bytes;
}

void CheckpointFixture::writeTensors(const TestTensors &tensors,
                                     StringRef name) const {
  std::vector<ArrayContents> arrays;
  for (const auto &[key, tensor] : tensors)
    arrays.push_back(
        {key, tensor.dtype, tensor.shape,
         [bytes = encode(tensor)](function_ref<void(StringRef)> consume) {
           consume(bytes);
           return llvm::Error::success();
         }});
  std::string file;
  llvm::raw_string_ostream os(file);
  llvm::cantFail(writeSafetensors(os, arrays));
  writeText(name, file);
}

void CheckpointFixture::writeModel(const TestTensors &tensors,
                                   StringRef config) const {
  writeTensors(tensors);
  writeText("config.json",
            (R"({"quantization_config": )" + config + "}").str());
}

llvm::Expected<PackedMatrix> CheckpointFixture::read(int64_t rows,
                                                     int64_t columns) {
  if (llvm::Error error = Checkpoint::open(folder).moveInto(checkpoint))
    return error;
  return checkpoint.readPacked("fc.weight", rows, columns);
}

PackedMatrix CheckpointFixture::expectValues(const TestLayer &layer) {
  PackedMatrix matrix;
  EXPECT_EQ(toString(read(layer.rows, layer.columns).moveInto(matrix)), "");
  EXPECT_EQ(decode(matrix), layer.getValues()) << layer.bits << " bits";
  for (const CheckpointTensor &tensor : checkpoint.getTensors())
    EXPECT_TRUE(tensor.isUsed) << tensor.entry.name;
  return matrix;
}

void CheckpointFixture::expectError(llvm::Error error, StringRef part) const {
  std::string message = toString(std::move(error));
  EXPECT_TRUE(
      StringRef(message).contains(llvm::join(llvm::split(part, '@'), folder)))
      << "'" << message << "' lacks '" << part.str() << "'";
}

} // namespace mlir::qgraph
