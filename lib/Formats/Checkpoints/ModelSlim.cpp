//===- ModelSlim.cpp - The checkpoints of Huawei's ModelSlim --------------===//
//
//   W8A8:    y = (round(x / input_scale + input_offset) . weight + quant_bias)
//                * deq_scale
//   others:  W = (weight - weight_offset) * weight_scale
//
//===----------------------------------------------------------------------===//

#include "Formats/Checkpoints/ModelSlim.h"

#include "Formats/Checkpoints/Repacking.h"

#include <cmath>

namespace mlir::qgraph {

using Order = MatrixBuilder::Order;

llvm::Expected<std::string> getQuantType(const QuantizationConfig &description,
                                         StringRef tensor) {
  if (!description.problem.empty())
    return llvm::createStringError(description.problem);
  std::optional<StringRef> type = description.values.getString(tensor);
  if (!type)
    return llvm::createStringError(
        "'" + description.file + "' gives no quant type for " + quote(tensor));
  return type->upper();
}

namespace {
/// Where the second code of a byte belongs. The first is in the low nibble.
enum class Pairing { None, NextRow, NextColumn };

class ModelSlimReader {
public:
  ModelSlimReader(PackedLayer &layer, StringRef type)
      : layer(layer), type(type), bits(type.starts_with("W4") ? 4 : 8) {}

  llvm::Expected<PackedMatrix> read();

private:
  using Floats = std::vector<float>;

  llvm::Error readShape();
  llvm::Error readTable(StringRef name, int64_t rows, int64_t columns,
                        Floats &values);
  llvm::Error readOffsets(StringRef name, int64_t rows, int64_t columns,
                          int low, int high, Floats &offsets);
  llvm::Error readWeightScales(Floats &scales, Floats &offsets);
  llvm::Error readStaticScales(Floats &scales);
  llvm::Error readCodes(MatrixBuilder &builder);
  llvm::Error readBias(PackedMatrix &matrix);

  PackedLayer &layer;
  StringRef type;
  int bits;
  Pairing pairing = Pairing::None;
  int64_t numGroups = 1;
  HostTensor codes;
  float inputScale = 0;
  Floats inputOffset;
};
} // namespace

static constexpr llvm::StringLiteral kSecondScale = "weight_scale_second";

llvm::Error ModelSlimReader::readShape() {
  llvm::Expected<ArrayLayout> stored = layer.getLayout("weight", 2);
  if (!stored)
    return stored.takeError();
  StringRef scales = layer.find(kSecondScale) ? kSecondScale : "weight_scale";
  if (auto table = llvm::expectedToOptional(layer.getLayout(scales, 2));
      table && type != "W8A8")
    numGroups = table->shape[1];
  if (bits == 4 && layer.config.values.getString("version") == "1.0.0")
    pairing = type == "W4A16" && numGroups == 1 ? Pairing::NextColumn
                                                : Pairing::NextRow;
  int64_t rows = stored->shape[0] * (pairing == Pairing::NextRow ? 2 : 1);
  int64_t columns = stored->shape[1] * (pairing == Pairing::NextColumn ? 2 : 1);
  if (!matchesShape({layer.rows, layer.columns}, {rows, columns}))
    return layer.fail("weight", "expected a weight of " +
                                    formatShape({layer.rows, layer.columns}) +
                                    ", but as " + type + " it holds one of " +
                                    formatShape({rows, columns}));
  if (numGroups == 0 || columns % numGroups != 0)
    return layer.fail(scales, "cannot cut " + Twine(columns) + " inputs into " +
                                  Twine(numGroups) + " equal groups");
  if (llvm::Error error = layer.completeShape(rows, columns))
    return error;
  return layer.read("weight", QRT_I8, stored->shape).moveInto(codes);
}

/// A table of one column may be a vector. Only deq_scale may be int64, which
/// then holds the bits of f32.
llvm::Error ModelSlimReader::readTable(StringRef name, int64_t rows,
                                       int64_t columns, Floats &values) {
  SmallVector<int64_t> shape = {rows, columns};
  auto vector = llvm::expectedToOptional(layer.getLayout(name, 1));
  if (vector && columns == 1)
    shape.pop_back();
  bool holdsBits = name == "deq_scale" && vector && !vector->type.isFloat();
  llvm::Expected<HostTensor> table = holdsBits
                                         ? layer.read(name, QRT_I64, shape)
                                         : layer.readScales(name, shape);
  if (!table)
    return table.takeError();
  values.resize(rows * columns);
  for (auto [index, value] : llvm::enumerate(values)) {
    double element = getElement(*table, int64_t(index));
    if (holdsBits && (element < 0 || element > INT32_MAX))
      return layer.fail(name, "element " + Twine(index) +
                                  " is not the bits of a positive f32");
    value =
        holdsBits ? llvm::bit_cast<float>(int32_t(element)) : float(element);
  }
  return llvm::Error::success();
}

/// Floats that must be integers in [low, high].
llvm::Error ModelSlimReader::readOffsets(StringRef name, int64_t rows,
                                         int64_t columns, int low, int high,
                                         Floats &offsets) {
  if (llvm::Error error = readTable(name, rows, columns, offsets))
    return error;
  for (auto [index, offset] : llvm::enumerate(offsets))
    if (offset < float(low) || offset > float(high) ||
        offset != std::floor(offset))
      return layer.fail(name, "element " + Twine(index) + " is " +
                                  std::to_string(offset) +
                                  ", but must be an integer in [" + Twine(low) +
                                  ", " + Twine(high) + "]");
  return llvm::Error::success();
}

/// A weight that was rounded twice has a scale a row, and a second one a group.
/// Its readers take it to be symmetric.
llvm::Error ModelSlimReader::readWeightScales(Floats &scales, Floats &offsets) {
  int64_t rows = layer.rows;
  if (!layer.find(kSecondScale)) {
    int limit = 1 << (bits - 1);
    if (llvm::Error error = readTable("weight_scale", rows, numGroups, scales))
      return error;
    return readOffsets("weight_offset", rows, numGroups, -limit, limit - 1,
                       offsets);
  }
  Floats first;
  if (llvm::Error error = readTable("weight_scale", rows, 1, first))
    return error;
  if (llvm::Error error = readTable(kSecondScale, rows, numGroups, scales))
    return error;
  for (auto [index, scale] : llvm::enumerate(scales))
    if (scale *= first[index / numGroups]; std::isinf(scale))
      return layer.fail(kSecondScale,
                        "element " + Twine(index) + " makes an infinite scale");
  if (llvm::Error error = readOffsets("weight_offset", rows, 1, 0, 0, offsets))
    return error;
  return readOffsets("weight_offset_second", rows, numGroups, 0, 0, offsets);
}

/// deq_scale = input_scale * weight_scale. The rounded quotient gives that
/// product back, if any f32 does.
llvm::Error ModelSlimReader::readStaticScales(Floats &scales) {
  if (llvm::Error error = layer.readInputScale().moveInto(inputScale))
    return error;
  if (llvm::Error error =
          readOffsets("input_offset", 1, 1, INT8_MIN, INT8_MAX, inputOffset))
    return error;
  if (llvm::Error error = readTable("deq_scale", layer.rows, 1, scales))
    return error;
  for (auto [row, scale] : llvm::enumerate(scales)) {
    scale /= inputScale;
    if (!hasNormalReciprocal(scale) || !hasNormalReciprocal(scale * inputScale))
      return layer.fail("deq_scale", "element " + Twine(row) +
                                         " makes no normal, positive scale");
  }
  return llvm::Error::success();
}

llvm::Error ModelSlimReader::readCodes(MatrixBuilder &builder) {
  const auto *stored = static_cast<const int8_t *>(codes.data);
  int middle = 1 << (bits - 1);
  std::vector<uint8_t> line(layer.rows ? layer.columns : 0);
  for (int64_t row = 0; !line.empty() && row < layer.rows; ++row) {
    int64_t first =
        (pairing == Pairing::NextRow ? row / 2 : row) * codes.shape[1];
    for (int64_t column = 0; column < layer.columns; ++column) {
      bool alongRow = pairing == Pairing::NextColumn;
      int64_t at = first + (alongRow ? column / 2 : column);
      int code = stored[at];
      if (pairing != Pairing::None)
        code = llvm::SignExtend32<4>(uint8_t(code) >>
                                     (alongRow ? column : row) % 2 * 4);
      if (code < -middle || code >= middle)
        return layer.fail("weight", "element " + Twine(at) + " is " +
                                        Twine(code) +
                                        ", which does not fit in 4 bits");
      line[column] = code + middle;
    }
    builder.setCodes(row, line.data());
  }
  return llvm::Error::success();
}

/// quant_bias = bias - input_offset * sum(weight), while our kernels subtract
/// the zero point themselves.
llvm::Error ModelSlimReader::readBias(PackedMatrix &matrix) {
  if (llvm::Error error =
          layer.readIndices("quant_bias", layer.rows).moveInto(matrix.bias))
    return error;
  const auto *code = static_cast<const int8_t *>(codes.data);
  for (auto [row, bias] : llvm::enumerate(matrix.bias)) {
    int64_t sum = 0;
    for (int64_t column = 0; column < layer.columns; ++column)
      sum += *code++;
    int64_t whole = bias + sum * matrix.inputZeroPoint;
    if (!llvm::isInt<32>(whole))
      return layer.fail("quant_bias", "element " + Twine(row) +
                                          " holds the bias " + Twine(whole) +
                                          ", which does not fit in 32 bits");
    bias = int32_t(whole);
  }
  return llvm::Error::success();
}

llvm::Expected<PackedMatrix> ModelSlimReader::read() {
  bool isStatic = type == "W8A8";
  Floats scales, offsets;
  if (llvm::Error error = readShape())
    return error;
  if (llvm::Error error = isStatic ? readStaticScales(scales)
                                   : readWeightScales(scales, offsets))
    return error;
  MatrixBuilder builder(layer.rows, layer.columns, bits);
  builder.setGroupSize(layer.columns / numGroups);
  builder.setScales({QRT_F32, {}, scales.data(), nullptr}, Order::RowsByGroups);
  std::vector<uint8_t> zeroPoints;
  for (float offset : offsets)
    zeroPoints.push_back(int(offset) + (1 << (bits - 1)));
  if (!isStatic)
    builder.setZeroPoints(zeroPoints, Order::RowsByGroups);
  if (llvm::Error error = readCodes(builder))
    return error;
  PackedMatrix matrix = builder.finish();
  if (type.ends_with("_DYNAMIC"))
    matrix.inputRounding = InputRounding::PerToken;

  // These repeat what the other tensors say.
  SmallVector<StringRef> repeated = {"scale_bias"};
  if (isStatic) {
    repeated = {"bias", "weight_scale", "weight_offset"};
    matrix.inputRounding = InputRounding::Static;
    matrix.inputScale = inputScale;
    matrix.inputZeroPoint = int32_t(inputOffset[0]);
    if (llvm::Error error = readBias(matrix))
      return error;
  }
  for (StringRef name : repeated)
    if (CheckpointTensor *tensor = layer.find(name))
      tensor->isUsed = true;
  return matrix;
}

llvm::Expected<PackedMatrix> readModelSlim(PackedLayer &layer) {
  llvm::Expected<std::string> type =
      getQuantType(layer.config, layer.codes.entry.name);
  if (!type)
    return layer.fail("weight", toString(type.takeError()));
  if (!llvm::is_contained(kModelSlimTypes, *type))
    return layer.failConfig("cannot read integers of quant type " +
                            quote(*type));
  return ModelSlimReader(layer, *type).read();
}

} // namespace mlir::qgraph
