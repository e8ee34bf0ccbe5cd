//===- ModelSlim.cpp - The checkpoints of Huawei's ModelSlim --------------===//
//
//   W8A8:    y = (round(x / input_scale + input_offset) . weight + quant_bias)
//                * deq_scale
//   others:  W = (weight - weight_offset) * weight_scale
//
//===----------------------------------------------------------------------===//

#include "Formats/Checkpoints/PackedLayer.h"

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

using Floats = std::vector<float>;

static constexpr llvm::StringLiteral kSecondScale = "weight_scale_second";

namespace {
/// Where the second code of a byte belongs. The first is in the low nibble.
enum class Pairing { None, NextRow, NextColumn };

class ModelSlimReader {
public:
  ModelSlimReader(PackedLayer &layer, StringRef type)
      : layer(layer), type(type), bits(type.starts_with("W4") ? 4 : 8) {}

  PackedMatrix read() {
    bool isStatic = type == "W8A8";
    readWeight();
    InputQuantization input;
    Floats scales, offsets;
    if (isStatic) {
      input = readStaticInput();
      scales = readStaticScales(input.scale);
    } else {
      if (type.ends_with("_DYNAMIC"))
        input.rounding = InputRounding::PerToken;
      readWeightScales(scales, offsets);
    }
    if (layer.hasFailed())
      return {};

    MatrixBuilder builder(layer.rows, layer.columns, bits,
                          {numGroups, layer.columns / numGroups});
    builder.setScales({QRT_F32, {}, scales.data(), nullptr},
                      Order::RowsByGroups);
    std::vector<uint8_t> zeroPoints;
    for (float offset : offsets)
      zeroPoints.push_back(int(offset) + (1 << (bits - 1)));
    if (!isStatic)
      builder.setZeroPoints(zeroPoints, Order::RowsByGroups);
    setCodes(builder);
    PackedMatrix matrix = builder.finish();
    matrix.input = input;

    // These repeat what the other tensors say.
    SmallVector<StringRef> repeated = {"scale_bias"};
    if (isStatic) {
      repeated = {"bias", "weight_scale", "weight_offset"};
      readBias(matrix);
    }
    for (StringRef name : repeated)
      if (CheckpointTensor *tensor = layer.find(name))
        tensor->isUsed = true;
    return matrix;
  }

private:
  /// Reads `codes`, and finds out how they are paired and grouped.
  void readWeight() {
    SmallVector<int64_t> stored = layer.getShape("weight", 2);
    StringRef scales = layer.find(kSecondScale) ? kSecondScale : "weight_scale";
    if (std::optional<ArrayLayout> table = layer.findLayout(scales, 2);
        table && type != "W8A8")
      numGroups = table->shape[1];
    if (bits == 4 && layer.config.values.getString("version") == "1.0.0")
      pairing = type == "W4A16" && numGroups == 1 ? Pairing::NextColumn
                                                  : Pairing::NextRow;
    int64_t rows = stored[0] * (pairing == Pairing::NextRow ? 2 : 1);
    int64_t columns = stored[1] * (pairing == Pairing::NextColumn ? 2 : 1);
    if (!matchesShape({layer.rows, layer.columns}, {rows, columns}))
      return layer.fail("weight", "expected a weight of " +
                                      formatShape({layer.rows, layer.columns}) +
                                      ", but as " + type + " it holds one of " +
                                      formatShape({rows, columns}));
    if (numGroups == 0 || columns % numGroups != 0)
      return layer.fail(scales, "cannot cut " + Twine(columns) +
                                    " inputs into " + Twine(numGroups) +
                                    " equal groups");
    layer.completeShape(rows, columns);
    codes = layer.read("weight", QRT_I8, stored);
  }

  /// A table of one column may be a vector. Only deq_scale may be int64, which
  /// then holds the bits of f32.
  Floats readTable(StringRef name, int64_t rows, int64_t columns) {
    SmallVector<int64_t> shape = {rows, columns};
    std::optional<ArrayLayout> vector = layer.findLayout(name, 1);
    if (vector && columns == 1)
      shape.pop_back();
    bool holdsBits = name == "deq_scale" && vector && !vector->type.isFloat();
    HostTensor table = holdsBits ? layer.read(name, QRT_I64, shape)
                                 : layer.readScales(name, shape);
    Floats values;
    for (int64_t index = 0; !layer.hasFailed() && index < rows * columns;
         ++index) {
      double element = getElement(table, index);
      if (!holdsBits)
        values.push_back(float(element));
      else if (element >= 0 && element <= INT32_MAX)
        values.push_back(llvm::bit_cast<float>(int32_t(element)));
      else
        layer.fail(name, "element " + Twine(index) +
                             " is not the bits of a positive f32");
    }
    return values;
  }

  /// Floats that must be integers in [low, high].
  Floats readOffsets(StringRef name, int64_t rows, int64_t columns, int low,
                     int high) {
    Floats offsets = readTable(name, rows, columns);
    for (auto [index, offset] : llvm::enumerate(offsets))
      if (offset < float(low) || offset > float(high) ||
          offset != std::floor(offset))
        layer.fail(name, "element " + Twine(index) + " is " +
                             std::to_string(offset) +
                             ", but must be an integer in [" + Twine(low) +
                             ", " + Twine(high) + "]");
    return offsets;
  }

  /// A weight that was rounded twice has a scale a row, and a second one a
  /// group. Its readers take it to be symmetric.
  void readWeightScales(Floats &scales, Floats &offsets) {
    int64_t rows = layer.rows;
    if (!layer.find(kSecondScale)) {
      int limit = 1 << (bits - 1);
      scales = readTable("weight_scale", rows, numGroups);
      offsets =
          readOffsets("weight_offset", rows, numGroups, -limit, limit - 1);
      return;
    }
    Floats first = readTable("weight_scale", rows, 1);
    scales = readTable(kSecondScale, rows, numGroups);
    for (auto [index, scale] : llvm::enumerate(scales))
      if (scale *= first[index / numGroups]; std::isinf(scale))
        layer.fail(kSecondScale,
                   "element " + Twine(index) + " makes an infinite scale");
    readOffsets("weight_offset", rows, 1, 0, 0);
    offsets = readOffsets("weight_offset_second", rows, numGroups, 0, 0);
  }

  InputQuantization readStaticInput() {
    float scale = layer.readInputScale();
    Floats offset = readOffsets("input_offset", 1, 1, INT8_MIN, INT8_MAX);
    int32_t zeroPoint = layer.hasFailed() ? 0 : int32_t(offset[0]);
    return {InputRounding::Static, zeroPoint == 0, scale, zeroPoint};
  }

  /// deq_scale = input_scale * weight_scale. The rounded quotient gives that
  /// product back, if any f32 does.
  Floats readStaticScales(float inputScale) {
    Floats scales = readTable("deq_scale", layer.rows, 1);
    for (auto [row, scale] : llvm::enumerate(scales)) {
      scale /= inputScale;
      if (!hasNormalReciprocal(scale) ||
          !hasNormalReciprocal(scale * inputScale))
        layer.fail("deq_scale", "element " + Twine(row) +
                                    " makes no normal, positive scale");
    }
    return scales;
  }

  void setCodes(MatrixBuilder &builder) {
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
  }

  /// quant_bias = bias - input_offset * sum(weight), while our kernels subtract
  /// the zero point themselves.
  void readBias(PackedMatrix &matrix) {
    matrix.bias = layer.readIndices("quant_bias", layer.rows);
    const auto *code = static_cast<const int8_t *>(codes.data);
    for (auto [row, bias] : llvm::enumerate(matrix.bias)) {
      int64_t sum = 0;
      for (int64_t column = 0; column < layer.columns; ++column)
        sum += *code++;
      int64_t whole = bias + sum * matrix.input.zeroPoint;
      if (!llvm::isInt<32>(whole))
        return layer.fail("quant_bias", "element " + Twine(row) +
                                            " holds the bias " + Twine(whole) +
                                            ", which does not fit in 32 bits");
      bias = int32_t(whole);
    }
  }

  PackedLayer &layer;
  StringRef type;
  int bits;
  Pairing pairing = Pairing::None;
  int64_t numGroups = 1;
  HostTensor codes;
};
} // namespace

PackedMatrix readModelSlim(PackedLayer &layer) {
  llvm::Expected<std::string> type =
      getQuantType(layer.config, layer.codes.entry.name);
  if (!type)
    layer.fail("weight", toString(type.takeError()));
  else if (!llvm::is_contained(kModelSlimTypes, *type))
    layer.failConfig("cannot read integers of quant type " + quote(*type));
  return layer.hasFailed() ? PackedMatrix()
                           : ModelSlimReader(layer, *type).read();
}

} // namespace mlir::qgraph
