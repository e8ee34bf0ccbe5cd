//===- CompressedTensors.cpp - The packed weights of compressed-tensors ---===//

#include "Formats/Checkpoints/CompressedScheme.h"
#include "Formats/Checkpoints/Repacking.h"

namespace mlir::qgraph {

using Order = MatrixBuilder::Order;

namespace {
class Reader {
public:
  Reader(PackedLayer &layer, const CompressedScheme &scheme)
      : layer(layer), scheme(scheme), width(scheme.bits == 7 ? 8 : scheme.bits),
        builder(layer.rows, layer.columns, width) {}

  llvm::Expected<PackedMatrix> read();

private:
  void unpack(const uint32_t *words, MutableArrayRef<uint8_t> codes) const;
  llvm::Error makeUnsigned(StringRef name, const HostTensor &tensor,
                           int64_t first, MutableArrayRef<uint8_t> codes) const;
  llvm::Expected<HostTensor> readWords(StringRef name,
                                       SmallVector<int64_t> shape, size_t axis);
  llvm::Error readGroups(int64_t numGroups);
  llvm::Error readZeroPoints(ArrayRef<int64_t> shape, Order order);
  llvm::Error setCodes(const HostTensor &stored);
  llvm::Error readInput(PackedMatrix &matrix);

  PackedLayer &layer;
  const CompressedScheme &scheme;
  /// Of the codes that it builds: a packed matrix has none of 7 bits.
  int width;
  MatrixBuilder builder;
  /// Whether a word holds only whole values, with bits to spare.
  std::optional<bool> isLoose;
};
} // namespace

void Reader::unpack(const uint32_t *words,
                    MutableArrayRef<uint8_t> codes) const {
  size_t step = isLoose == true ? 32 / scheme.bits : codes.size();
  for (size_t at = 0; at < codes.size(); at += step)
    unpackBits(words++, scheme.bits, codes.drop_front(at).take_front(step));
  if (width != scheme.bits)
    for (uint8_t &code : codes)
      code += (1 << (width - 1)) - (1 << (scheme.bits - 1));
}

llvm::Error Reader::makeUnsigned(StringRef name, const HostTensor &tensor,
                                 int64_t first,
                                 MutableArrayRef<uint8_t> codes) const {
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
  return llvm::Error::success();
}

/// Reads values of `shape` that are packed along `axis`, and finds out how they
/// are packed if that is still open.
llvm::Expected<HostTensor>
Reader::readWords(StringRef name, SmallVector<int64_t> shape, size_t axis) {
  llvm::Expected<ArrayLayout> layout = layer.getLayout(name, 2);
  if (!layout)
    return layout.takeError();
  int usedBits = 32 / scheme.bits * scheme.bits;
  int64_t tight = getNumWords(shape[axis], scheme.bits);
  int64_t loose = scheme.getNumLooseWords(shape[axis]);
  // A single word is the same in both packings.
  bool decides = !isLoose.has_value() && usedBits < 32 && loose > 1;
  if (decides)
    isLoose = layout->shape[axis] == loose;
  shape[axis] = isLoose == true ? loose : tight;
  llvm::Expected<HostTensor> words = layer.read(name, QRT_I32, shape);
  // Short streams have the same shape in both.
  if (words && decides && loose == tight)
    isLoose = llvm::none_of(ArrayRef(static_cast<const uint32_t *>(words->data),
                                     getNumElements(shape)),
                            [&](uint32_t word) { return word >> usedBits; });
  return words;
}

llvm::Error Reader::readGroups(int64_t numGroups) {
  if (scheme.hasGroupIndices || layer.find("weight_g_idx")) {
    llvm::Expected<std::vector<int32_t>> groups =
        layer.readIndices("weight_g_idx", layer.columns);
    if (!groups)
      return groups.takeError();
    // A layer that was never reordered keeps its initial -1.
    if (!llvm::is_contained(*groups, -1)) {
      if (llvm::Error error = builder.setGroupOfEachColumn(*groups, numGroups))
        return layer.fail("weight_g_idx", toString(std::move(error)));
      return llvm::Error::success();
    }
  }
  builder.setGroupSize(scheme.groupSize);
  return llvm::Error::success();
}

/// `shape` and `order` are those of the scales.
llvm::Error Reader::readZeroPoints(ArrayRef<int64_t> shape, Order order) {
  StringRef name = "weight_zero_point";
  if (scheme.isSymmetric && !layer.find(name))
    return llvm::Error::success();
  llvm::Expected<ArrayLayout> layout = layer.getLayout(name, shape.size());
  if (!layout)
    return layout.takeError();
  std::vector<uint8_t> zeros(getNumElements(shape));
  if (scheme.isPerTensor || layout->type.size == 1) {
    llvm::Expected<HostTensor> plain = layer.read(name, QRT_I8, shape);
    if (!plain)
      return plain.takeError();
    if (llvm::Error error = makeUnsigned(name, *plain, 0, zeros))
      return error;
    builder.setZeroPoints(zeros, order);
    return llvm::Error::success();
  }
  llvm::Expected<HostTensor> words = readWords(name, llvm::to_vector(shape), 0);
  if (!words)
    return words.takeError();
  forEachColumn(*words, [&](int64_t group, const uint32_t *column) {
    unpack(column,
           MutableArrayRef(zeros).slice(group * layer.rows, layer.rows));
  });
  builder.setZeroPoints(zeros, Order::GroupsByRows);
  return llvm::Error::success();
}

llvm::Error Reader::setCodes(const HostTensor &stored) {
  std::vector<uint8_t> codes(layer.rows ? layer.columns : 0);
  for (int64_t row = 0; !codes.empty() && row < layer.rows; ++row) {
    int64_t first = row * stored.shape[1];
    if (stored.dtype == QRT_I8) {
      if (llvm::Error error = makeUnsigned("weight", stored, first, codes))
        return error;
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
  return llvm::Error::success();
}

llvm::Error Reader::readInput(PackedMatrix &matrix) {
  matrix.inputRounding = scheme.input;
  if (scheme.input != InputRounding::Static)
    return llvm::Error::success();
  if (llvm::Error error = layer.readInputScale().moveInto(matrix.inputScale))
    return error;
  StringRef name = "input_zero_point";
  if (scheme.isInputSymmetric && !layer.find(name))
    return llvm::Error::success();
  llvm::Expected<HostTensor> zeroPoint =
      layer.read(name, QRT_I8, layer.getUnitShape(name));
  if (!zeroPoint)
    return zeroPoint.takeError();
  matrix.inputZeroPoint = int32_t(getElement(*zeroPoint, 0));
  return llvm::Error::success();
}

llvm::Expected<PackedMatrix> Reader::read() {
  llvm::Expected<HostTensor> codes =
      layer.find("weight")
          ? layer.read("weight", QRT_I8, {layer.rows, layer.columns})
          : readWords("weight_packed", {layer.rows, layer.columns}, 1);
  if (!codes)
    return codes.takeError();
  int64_t numGroups = getNumGroups(layer.columns, scheme.groupSize);
  SmallVector<int64_t> shape = {layer.rows, numGroups};
  if (scheme.isPerTensor)
    shape = layer.getUnitShape("weight_scale");
  llvm::Expected<HostTensor> scales = layer.readScales("weight_scale", shape);
  if (!scales)
    return scales.takeError();
  if (llvm::Error error = readGroups(numGroups))
    return error;
  Order order = scheme.isPerTensor ? Order::OneForAll : Order::RowsByGroups;
  builder.setScales(*scales, order);
  if (llvm::Error error = readZeroPoints(shape, order))
    return error;
  if (llvm::Error error = setCodes(*codes))
    return error;
  PackedMatrix matrix = builder.finish();
  if (llvm::Error error = readInput(matrix))
    return error;
  return matrix;
}

static llvm::Error readShape(PackedLayer &layer) {
  if (layer.find("weight")) {
    llvm::Expected<ArrayLayout> codes = layer.getLayout("weight", 2);
    if (!codes)
      return codes.takeError();
    return layer.completeShape(codes->shape[0], codes->shape[1]);
  }
  llvm::Expected<std::vector<int32_t>> stored =
      layer.readIndices("weight_shape", 2);
  if (!stored)
    return stored.takeError();
  int64_t rows = stored->front(), columns = stored->back();
  if (rows < 0 || columns < 0 ||
      !matchesShape({layer.rows, layer.columns}, {rows, columns}))
    return layer.fail("weight_shape",
                      "expected " + formatShape({layer.rows, layer.columns}) +
                          ", but it holds [" + Twine(rows) + ", " +
                          Twine(columns) + "]");
  return layer.completeShape(rows, columns);
}

llvm::Expected<PackedMatrix> readCompressedTensors(PackedLayer &layer) {
  if (llvm::Error error = readShape(layer))
    return error;
  llvm::Expected<CompressedScheme> scheme = findCompressedScheme(layer);
  if (!scheme)
    return scheme.takeError();
  return Reader(layer, *scheme).read();
}

} // namespace mlir::qgraph
