//===- PackedBinder.cpp - Binding weights that are quantized --------------===//

#include "Import/Weights/PackedBinder.h"
#include "Analysis/Constants.h"
#include "Analysis/Packed.h"
#include "Formats/Checkpoints/Checkpoint.h"
#include "Formats/Checkpoints/PackedLayer.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "Numerics/QuantizeOps.h"
#include "qgraph/Scheme.h"

namespace mlir::qgraph {

static StringRef getKind(const WeightSource &weight) {
  return weight.numExperts > 0 ? "moe" : "linear";
}

llvm::Error PackedBinder::checkQuantType(const WeightSource &weight) const {
  const QuantizationConfig &description = checkpoint.getConfig();
  if (description.method != QuantizationConfig::kModelSlim)
    return llvm::Error::success();
  std::string first;
  for (const WeightSource::Piece &piece : weight.pieces) {
    llvm::Expected<std::string> type = getQuantType(description, piece.name);
    if (!type)
      return type.takeError();
    std::string claim = "'" + description.file + "' gives " +
                        quote(piece.name) + " the quant type " + quote(*type);
    bool isRegistered = getRegistry<SchemeRegistry>(module->getContext())
                            .lookup(*type, getKind(weight));
    if (isFloatScheme(*type))
      return llvm::createStringError(claim + ", but it holds integers");
    if (!isRegistered || !llvm::is_contained(kModelSlimTypes, *type))
      return llvm::createStringError(
          claim + ", which " +
          (isRegistered
               ? "has no known ModelSlim layout"
               : "is not registered for " + getKind(weight).str() + " layers") +
          "; expected FLOAT, " + llvm::join(ArrayRef(kModelSlimTypes), ", "));
    if (!first.empty() && *type != first)
      return llvm::createStringError(claim + ", but the other parts of its " +
                                     "argument have " + quote(first));
    first = *type;
  }
  return llvm::Error::success();
}

llvm::Expected<std::vector<PackedMatrix>>
PackedBinder::readParts(const WeightSource &weight,
                        MutableArrayRef<int64_t> shape) {
  llvm::Expected<std::vector<PackedMatrix>> parts =
      weight.readPacked(checkpoint, shape);
  if (!parts)
    return parts;
  for (auto [part, piece] : llvm::zip(*parts, weight.pieces))
    if (!(part.input == parts->front().input))
      return llvm::createStringError(
          "one layer rounds its input in one way, but " + quote(piece.name) +
          " has another input_scale, zero point or strategy than " +
          quote(weight.pieces.front().name));
  return parts;
}

/// The scale of the first group of each row.
static std::vector<float> getScales(const PackedMatrix &matrix) {
  std::vector<float> scales(matrix.rows, 1);
  for (int64_t row = 0; matrix.columns != 0 && row < matrix.rows; ++row)
    scales[row] = getScale(matrix, row, 0);
  return scales;
}

static Value castTo(OpBuilder &builder, Value value, Type element) {
  if (element.isF32())
    return value;
  return arith::TruncFOp::create(builder, value.getLoc(),
                                 getTensorType(value).clone(element), value);
}

/// `scales` run over the first axes of `codes`.
static Value dequantizeChannels(OpBuilder &builder, Value codes, Value scales,
                                Value zeroPoints = nullptr) {
  QuantizeOps ops{{}, scales, zeroPoints};
  llvm::append_range(ops.axes, llvm::seq(getTensorType(scales).getRank()));
  return ops.dequantize(builder, codes.getLoc(), codes);
}

/// For a matrix of one group of 8 bits.
static Value createInt8Weight(OpBuilder &builder, Location loc,
                              PackedMatrix &matrix, const Twine &name) {
  for (uint8_t &code : matrix.codes)
    code -= 128;
  Value codes = createConstant(builder, loc, {matrix.rows, matrix.columns},
                               matrix.codes, name + ".codes");
  Value scales = createConstant(builder, loc, matrix.rows, getScales(matrix),
                                name + ".scales");
  std::vector<int32_t> zeroPoints;
  for (uint8_t zeroPoint : matrix.zeroPoints)
    zeroPoints.push_back(zeroPoint - 128);
  return dequantizeChannels(
      builder, codes, scales,
      zeroPoints.empty() ? nullptr
                         : createConstant(builder, loc, matrix.rows, zeroPoints,
                                          name + ".zero_points"));
}

/// A kernel keeps a bias in int32 if its scale is exactly this product.
Value createIntegerBias(OpBuilder &builder, Location loc,
                        ArrayRef<int64_t> shape,
                        const std::vector<int32_t> &values, float inputScale,
                        std::vector<float> scales, const Twine &name) {
  for (float &scale : scales)
    scale *= inputScale;
  Value codes = createConstant(builder, loc, shape, values, name + ".codes");
  return dequantizeChannels(
      builder, codes,
      createConstant(builder, loc, shape, scales, name + ".scales"));
}

llvm::Expected<Value> PackedBinder::readBias(OpBuilder &builder,
                                             const WeightSource &bias,
                                             RankedTensorType type) {
  if (type.getRank() != 1)
    return makeShapeError(type.getShape(), {-1});
  WeightSource weight = bias;
  for (WeightSource::Piece &piece : weight.pieces) {
    piece.name.replace(piece.name.rfind("bias"), std::string::npos, "weight");
    biased.insert(piece.name);
  }
  SmallVector<int64_t> shape = {type.getDimSize(0), -1};
  llvm::Expected<std::vector<PackedMatrix>> parts = readParts(weight, shape);
  if (!parts)
    return parts.takeError();
  const PackedMatrix &matrix = parts->front();
  return castTo(builder,
                createIntegerBias(builder, builder.getUnknownLoc(), matrix.rows,
                                  matrix.bias, matrix.input.scale,
                                  getScales(matrix), bias.pieces.front().name),
                type.getElementType());
}

llvm::Expected<Value> PackedBinder::read(OpBuilder &builder,
                                         const WeightSource &source,
                                         RankedTensorType type) {
  StringRef name = source.pieces.front().name;
  if (name.ends_with("bias"))
    return readBias(builder, source, type);
  if (llvm::Error error = checkQuantType(source))
    return error;
  SmallVector<int64_t> shape(type.getShape());
  llvm::Expected<std::vector<PackedMatrix>> parts = readParts(source, shape);
  if (!parts)
    return parts.takeError();

  PackedMatrix &first = parts->front();
  // An int8 weight with a scale for each row and an int8 input suits the int8
  // kernels. Any other becomes a qgraph.reconstruct, for the packed kernels.
  bool isByChannel =
      first.input.rounding != InputRounding::None && parts->size() == 1 &&
      (first.groupBits.empty() || first.groupBits == std::vector{8}) &&
      llvm::all_of(getScales(first), isValidScale);
  Location loc = builder.getUnknownLoc();
  Value value = isByChannel ? createInt8Weight(builder, loc, first, name)
                            : createReconstruct(builder, loc, *parts, name);
  weights.push_back(
      {&source, builder.getBlock(), first.input, std::move(first.bias)});
  if (first.input.rounding != InputRounding::None)
    mark(weights.size() - 1);
  value = castTo(builder, value, type.getElementType());
  if (source.numExperts == 0)
    return value;
  SmallVector<ReassociationIndices> groups = {{0, 1}, {2}};
  return tensor::ExpandShapeOp::create(builder, loc, type.clone(shape), value,
                                       groups)
      .getResult();
}

void PackedBinder::mark(size_t index) {
  hasMarks = true;
  for (Operation &op : *weights[index].block)
    if (isa<DequantizeOp, ReconstructOp>(op))
      op.setAttr(kReadWeightAttr, Builder(module).getIndexAttr(int64_t(index)));
}

/// The biases beside the pieces of `weight`, if all are unused and not all 0.
static std::optional<WeightSource> findUnboundBias(Checkpoint &checkpoint,
                                                   const WeightSource &weight) {
  WeightSource bias = weight;
  bias.isPacked = false;
  bool isZero = true;
  for (WeightSource::Piece &piece : bias.pieces) {
    piece.name.replace(piece.name.rfind("weight"), std::string::npos, "bias");
    piece.tensor = checkpoint.lookup(piece.name);
    if (!piece.tensor || piece.tensor->isUsed || weight.numExperts > 0)
      return std::nullopt;
    isZero &= holdsOnlyZeros(*piece.tensor);
  }
  return isZero ? std::nullopt : std::optional(bias);
}

void PackedBinder::takeUnboundBiases(
    const DenseSet<const WeightSource *> &multiplied) {
  // Several weights may be rows of one fused layer, and reading its bias marks
  // that as used. So all biases are looked up before the first is read.
  auto biases = llvm::map_to_vector<0>(weights, [&](const ReadWeight &weight) {
    return multiplied.contains(weight.source)
               ? findUnboundBias(checkpoint, *weight.source)
               : std::nullopt;
  });
  for (auto [index, bias] : llvm::enumerate(biases)) {
    if (!bias)
      continue;
    auto values = llvm::expectedToOptional(bias->readDense(QRT_F32));
    // One that cannot be read is reported as unused.
    for (const WeightSource::Piece &piece : bias->pieces)
      piece.tensor->isUsed = values.has_value();
    if (!values)
      continue;
    weights[index].unboundBias = getElements<float>(*values).vec();
    mark(index);
  }
}

} // namespace mlir::qgraph
