//===- CompressedTensors.cpp - The packed weights of compressed-tensors ---===//

#include "Formats/Checkpoints/CompressedScheme.h"

namespace mlir::qgraph {

using Order = MatrixBuilder::Order;

namespace {
class Reader {
public:
  Reader(PackedLayer &layer, const CompressedScheme &scheme)
      : layer(layer), scheme(scheme),
        width(scheme.bits == 7 ? 8 : scheme.bits) {}

  PackedMatrix read() {
    HostTensor codes =
        layer.find("weight")
            ? layer.read("weight", QRT_I8, {layer.rows, layer.columns})
            : readWords("weight_packed", {layer.rows, layer.columns}, 1);
    SmallVector<int64_t> shape = {
        layer.rows, getNumGroups(layer.columns, scheme.groupSize)};
    if (scheme.isPerTensor)
      shape = layer.getUnitShape("weight_scale");
    HostTensor scales = layer.readScales("weight_scale", shape);
    ColumnGroups groups = readGroups();
    if (layer.hasFailed())
      return {};

    MatrixBuilder builder(layer.rows, layer.columns, width, groups);
    Order order = scheme.isPerTensor ? Order::OneForAll : Order::RowsByGroups;
    builder.setScales(scales, order);
    readZeroPoints(builder, shape, order);
    setCodes(builder, codes);
    PackedMatrix matrix = builder.finish();
    matrix.input = readInput();
    return matrix;
  }

private:
  void unpack(const uint32_t *words, MutableArrayRef<uint8_t> codes) const {
    size_t step = isLoose == true ? 32 / scheme.bits : codes.size();
    for (size_t at = 0; at < codes.size(); at += step)
      unpackBits(words++, scheme.bits, codes.drop_front(at).take_front(step));
    if (width != scheme.bits)
      for (uint8_t &code : codes)
        code += (1 << (width - 1)) - (1 << (scheme.bits - 1));
  }

  /// Turns the int8 values of `tensor`, from element `first` on, into codes.
  void makeUnsigned(StringRef name, const HostTensor &tensor, int64_t first,
                    MutableArrayRef<uint8_t> codes) {
    const int8_t *values = static_cast<const int8_t *>(tensor.data) + first;
    int limit = 1 << (scheme.bits - 1), middle = 1 << (width - 1);
    for (size_t i = 0; i < codes.size(); ++i) {
      int value = values[i];
      if (value < -limit || value >= limit)
        return layer.fail(name, "element " + Twine(first + i) + " is " +
                                    Twine(value) + ", which does not fit in " +
                                    Twine(scheme.bits) + " bits");
      codes[i] = value + middle;
    }
  }

  /// Reads values of `shape` that are packed along `axis`, and finds out how
  /// they are packed if that is still open.
  HostTensor readWords(StringRef name, SmallVector<int64_t> shape,
                       size_t axis) {
    int64_t stored = layer.getShape(name, 2)[axis];
    int usedBits = 32 / scheme.bits * scheme.bits;
    int64_t tight = getNumWords(shape[axis], scheme.bits);
    int64_t loose = scheme.getNumLooseWords(shape[axis]);
    // A single word is the same in both packings.
    bool decides = !isLoose.has_value() && usedBits < 32 && loose > 1;
    if (decides)
      isLoose = stored == loose;
    shape[axis] = isLoose == true ? loose : tight;
    HostTensor words = layer.read(name, QRT_I32, shape);
    // Short streams have the same shape in both.
    if (decides && loose == tight)
      isLoose = llvm::none_of(getElements<uint32_t>(words),
                              [&](uint32_t word) { return word >> usedBits; });
    return words;
  }

  ColumnGroups readGroups() {
    ColumnGroups groups = {getNumGroups(layer.columns, scheme.groupSize),
                           scheme.groupSize};
    if (scheme.hasGroupIndices || layer.find("weight_g_idx"))
      groups.ofColumn = layer.readIndices("weight_g_idx", layer.columns);
    // A layer that was never reordered keeps its initial -1.
    if (llvm::is_contained(groups.ofColumn, -1))
      groups.ofColumn.clear();
    layer.checkGroups("weight_g_idx", groups);
    return groups;
  }

  /// `shape` and `order` are those of the scales.
  void readZeroPoints(MatrixBuilder &builder, ArrayRef<int64_t> shape,
                      Order order) {
    StringRef name = "weight_zero_point";
    if (scheme.isSymmetric && !layer.find(name))
      return;
    // A tensor of another rank is reported as that, rather than by its type.
    layer.getShape(name, shape.size());
    std::optional<ArrayLayout> layout = layer.findLayout(name, shape.size());
    bool isPlain = scheme.isPerTensor || (layout && layout->type.size == 1);
    HostTensor stored = isPlain ? layer.read(name, QRT_I8, shape)
                                : readWords(name, llvm::to_vector(shape), 0);
    if (layer.hasFailed())
      return;
    std::vector<uint8_t> zeros(getNumElements(shape));
    if (isPlain)
      makeUnsigned(name, stored, 0, zeros);
    else
      forEachColumn(stored, [&](int64_t group, const uint32_t *column) {
        unpack(column,
               MutableArrayRef(zeros).slice(group * layer.rows, layer.rows));
      });
    builder.setZeroPoints(zeros, isPlain ? order : Order::GroupsByRows);
  }

  void setCodes(MatrixBuilder &builder, const HostTensor &stored) {
    std::vector<uint8_t> codes(layer.rows ? layer.columns : 0);
    for (int64_t row = 0; !codes.empty() && row < layer.rows; ++row) {
      int64_t first = row * stored.shape[1];
      if (stored.dtype == QRT_I8) {
        makeUnsigned("weight", stored, first, codes);
      } else {
        const uint32_t *words =
            static_cast<const uint32_t *>(stored.data) + first;
        if (isLoose != true && width == scheme.bits) {
          builder.setPackedCodes(row, words);
          continue;
        }
        unpack(words, codes);
      }
      builder.setCodes(row, codes.data());
    }
  }

  InputQuantization readInput() {
    InputQuantization input = {scheme.input.rounding};
    if (input.rounding != InputRounding::Static)
      return input;
    input.scale = layer.readInputScale();
    StringRef name = "input_zero_point";
    if (scheme.input.isSymmetric && !layer.find(name))
      return input;
    HostTensor zeroPoint = layer.read(name, QRT_I8, layer.getUnitShape(name));
    input.zeroPoint = layer.hasFailed() ? 0 : int32_t(getElement(zeroPoint, 0));
    input.isSymmetric = input.zeroPoint == 0;
    return input;
  }

  PackedLayer &layer;
  const CompressedScheme &scheme;
  /// Of the codes that it builds: a packed matrix has none of 7 bits.
  int width;
  /// Whether a word holds only whole values, with bits to spare. It is unknown
  /// until a tensor shows it.
  std::optional<bool> isLoose;
};
} // namespace

static void readShape(PackedLayer &layer) {
  if (layer.find("weight")) {
    SmallVector<int64_t> stored = layer.getShape("weight", 2);
    return layer.completeShape(stored[0], stored[1]);
  }
  std::vector<int32_t> stored = layer.readIndices("weight_shape", 2);
  if (layer.hasFailed())
    return;
  int64_t rows = stored[0], columns = stored[1];
  if (rows < 0 || columns < 0 ||
      !matchesShape({layer.rows, layer.columns}, {rows, columns}))
    layer.fail("weight_shape", "expected " +
                                   formatShape({layer.rows, layer.columns}) +
                                   ", but it holds [" + Twine(rows) + ", " +
                                   Twine(columns) + "]");
  layer.completeShape(rows, columns);
}

PackedMatrix readCompressedTensors(PackedLayer &layer) {
  readShape(layer);
  if (layer.hasFailed())
    return {};
  llvm::Expected<CompressedScheme> scheme = findCompressedScheme(layer);
  if (scheme)
    return Reader(layer, *scheme).read();
  layer.failConfig(toString(scheme.takeError()));
  return {};
}

} // namespace mlir::qgraph
