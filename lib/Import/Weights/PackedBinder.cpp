//===- PackedBinder.cpp - Binding weights that are quantized --------------===//

#include "Import/Weights/PackedBinder.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Analysis/Packed.h"
#include "Dialect/Common.h"
#include "Formats/Checkpoints/ModelSlim.h"
#include "Formats/Checkpoints/PackedRows.h"
#include "Formats/Checkpoints/UnusedTensors.h"
#include "Layers/Products.h"
#include "Numerics/QuantizeOps.h"
#include "Simplify/Simplify.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Carries a weight's index in `weights` through stage 0.
constexpr StringLiteral kReadWeightAttr = "read_weight";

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
    if (!haveEqualInputs(parts->front(), part))
      return llvm::createStringError(
          "one layer rounds its input in one way, but " + quote(piece.name) +
          " has another input_scale, zero point or strategy than " +
          quote(weight.pieces.front().name));
  return parts;
}

/// Those of the first group.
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
  return QuantizeOps{
      {},
      scales,
      zeroPoints,
      llvm::to_vector(llvm::seq(getTensorType(scales).getRank()))}
      .dequantize(builder, codes.getLoc(), codes);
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
static Value createBias(OpBuilder &builder, Location loc,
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
                createBias(builder, builder.getUnknownLoc(), matrix.rows,
                           matrix.bias, matrix.inputScale, getScales(matrix),
                           bias.pieces.front().name),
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
  // The int8 kernels take these, and the packed ones any other.
  bool isByChannel =
      first.inputRounding != InputRounding::None && parts->size() == 1 &&
      (first.groupBits.empty() || first.groupBits == std::vector{8}) &&
      llvm::all_of(getScales(first), isValidScale);
  Location loc = builder.getUnknownLoc();
  Value value = isByChannel ? createInt8Weight(builder, loc, first, name)
                            : createReconstruct(builder, loc, *parts, name);
  weights.push_back({&source, builder.getBlock(), first.inputRounding,
                     first.inputScale, first.inputZeroPoint,
                     std::move(first.bias), /*spareBias=*/{}});
  if (first.inputRounding != InputRounding::None)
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
static std::optional<WeightSource> findSpareBias(Checkpoint &checkpoint,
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

void PackedBinder::takeSpareBiases(
    const DenseSet<const WeightSource *> &multiplied) {
  // Several weights may be rows of one tensor, so all look before any reads.
  auto biases = llvm::map_to_vector<0>(weights, [&](const ReadWeight &weight) {
    return multiplied.contains(weight.source)
               ? findSpareBias(checkpoint, *weight.source)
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
    const auto *first = static_cast<const float *>(values->data);
    weights[index].spareBias.assign(first,
                                    first + getNumElements(values->shape));
    mark(index);
  }
}

static void roundInput(const Layer &layer, InputRounding rounding,
                       float inputScale, int32_t inputZeroPoint) {
  const LayerOperand &input = layer.operands.front();
  ImplicitLocOpBuilder b(layer.anchor->getLoc(), input.edge->getOwner());
  QuantizeOps ops{NumberFormat::forStorage(8, /*isUnsigned=*/false)};
  if (rounding == InputRounding::Static)
    ops.scale = createConstant(b, b.getLoc(), {}, std::vector{inputScale}, "");
  else
    ops.format.min = -ops.format.max;
  if (inputZeroPoint != 0)
    ops.zeroPoint =
        createConstant(b, b.getLoc(), {}, std::vector{inputZeroPoint}, "");
  if (rounding == InputRounding::PerToken)
    for (int64_t axis : llvm::seq(getTensorType(input.get()).getRank()))
      if (!llvm::is_contained(input.layout.back(), axis))
        ops.axes.push_back(axis);
  input.edge->set(ops.round(b, b.getLoc(), input.get()));
}

/// Gives the layer a bias that is in the checkpoint, but in no argument.
LogicalResult PackedBinder::setBias(const Layer &layer,
                                    const ReadWeight &weight) const {
  StringRef name = weight.source->pieces.front().name;
  if (biased.contains(name) ||
      llvm::count(weight.bias, 0) == int64_t(weight.bias.size()))
    return success();
  Location loc = layer.anchor->getLoc();
  ArrayRef<int64_t> channels = layer.operands[1].layout.front();
  std::optional<QuantizedConstant> constant =
      readQuantizedConstant(layer.operands[1].get());
  auto product = dyn_cast<linalg::LinalgOp>(layer.anchor);
  std::string what = "the quant_bias of " + weight.source->describe();
  if (!isLinear(layer) || !product || !constant ||
      !constant->scales.variesOnlyAlong(channels))
    return emitError(loc) << what << " holds a bias, which the " << layer.kind
                          << " layer '" << layer.name << "' cannot take";

  const LayerOperand *own = layer.find(OperandRole::Bias);
  if (!own)
    emitWarning(loc) << what << " holds a bias that no argument names, so '"
                     << layer.name << "' gains it";
  OpOperand &edge = own ? *own->edge : *product.getDpsInitOperand(0);
  ArrayRef<int64_t> axes =
      own ? ArrayRef(own->layout.front()) : getChannelAxes(layer);
  // The layer may read only some rows. Each row's bias lies where its scale is.
  StridedConstant rows = constant->scales;
  rows.elements =
      Elements(std::vector<double>(weight.bias.begin(), weight.bias.end()));
  OpBuilder builder(edge.getOwner());
  Value bias = createBias(builder, loc, pick(getShape(edge.get()), axes),
                          rows.gather<int32_t>(channels), weight.inputScale,
                          constant->scales.gather<float>(channels),
                          layer.name + ".bias");
  edge.set(createBroadcastLike(builder, bias, axes, edge.get()));
  return success();
}

LogicalResult PackedBinder::addSpareBias(const Layer &layer,
                                         const ReadWeight &weight) {
  if (weight.spareBias.empty())
    return success();
  Location loc = layer.anchor->getLoc();
  ArrayRef<int64_t> channels = layer.operands[1].layout.front();
  ViewChain chain = traceViews(layer.operands[1].get());
  ArrayRef<int64_t> shape = getShape(chain.root);
  auto product = dyn_cast<linalg::LinalgOp>(layer.anchor);
  auto fail = [&] {
    return emitError(loc) << "the bias beside " << weight.source->describe()
                          << " does not fit the layer '" << layer.name
                          << "', and no argument takes it";
  };
  if (!product || shape.size() != 2 || shape[1] == 0 ||
      shape[0] != int64_t(weight.spareBias.size()))
    return fail();
  // The layer may read only some rows of the matrix.
  StridedConstant rows = {
      chain.view, Elements(std::vector<double>(weight.spareBias.begin(),
                                               weight.spareBias.end()))};
  rows.offset /= shape[1];
  for (int64_t axis : channels) {
    if (rows.shape[axis] > 1 && rows.strides[axis] % shape[1] != 0)
      return fail();
    rows.strides[axis] /= shape[1];
  }
  std::vector<float> values = rows.gather<float>(channels);
  if (const LayerOperand *own = layer.find(OperandRole::Bias)) {
    std::optional<StridedConstant> constant = readConstant(own->get());
    if (!constant || constant->gather<float>(own->layout.front()) != values)
      return fail();
    return success();
  }
  emitWarning(loc) << "no argument names the bias beside "
                   << weight.source->describe() << ", so '" << layer.name
                   << "' gains it";
  OpOperand &edge = *product.getDpsInitOperand(0);
  ArrayRef<int64_t> axes = getChannelAxes(layer);
  OpBuilder builder(product);
  Value bias = createConstant(builder, loc, pick(getShape(edge.get()), axes),
                              values, layer.name + ".bias");
  edge.set(createBroadcastLike(builder, bias, axes, edge.get()));
  return success();
}

LogicalResult PackedBinder::completeLayers() {
  DenseMap<Operation *, const ReadWeight *> marked;
  SetVector<Operation *> unread;
  module.walk([&](Operation *op) {
    if (Attribute index = op->removeAttr(kReadWeightAttr)) {
      marked[op] = &weights[cast<IntegerAttr>(index).getInt()];
      unread.insert(op);
    }
  });
  for (const Layer &layer : findLayers(module)) {
    if (!isLinear(layer) && !layer.getTraits().choosesExperts)
      continue;
    Value root = getViewRoot(layer.operands[1].get());
    auto parts = llvm::to_vector_of<Operation *>(getPackedParts(root));
    if (parts.empty())
      parts = {root.getDefiningOp()};
    const ReadWeight *weight = marked.lookup(parts.front());
    if (!weight)
      continue;
    unread.set_subtract(parts);
    if (weight->rounding != InputRounding::None)
      roundInput(layer, weight->rounding, weight->inputScale,
                 weight->inputZeroPoint);
    if (failed(setBias(layer, *weight)) || failed(addSpareBias(layer, *weight)))
      return failure();
  }
  for (Operation *op : unread) {
    std::string name = marked[op]->source->describe();
    if (!marked[op]->spareBias.empty())
      return emitError(op->getLoc())
             << "no argument takes the bias beside " << name
             << ", and no linear layer reads that weight";
    emitWarning(op->getLoc())
        << name
        << " has int8 inputs, but no linear or moe layer reads it, so only its "
           "weight is imported";
  }
  simplify(module);
  return success();
}

} // namespace mlir::qgraph
