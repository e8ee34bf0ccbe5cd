//===- PackedBinder.cpp - Binding weights that are quantized --------------===//

#include "Transforms/PackedBinder.h"
#include "Dialect/Common.h"
#include "Formats/ModelSlim.h"
#include "Formats/PackedRows.h"
#include "Layers/Constants.h"
#include "Layers/Kinds.h"
#include "Layers/Layout.h"
#include "Layers/Matching.h"
#include "Layers/Packed.h"

namespace mlir::qgraph {

/// Carries a weight's index in `rounded` through stage 0.
constexpr StringLiteral kRoundedAttr = "rounded_weight";

static StringRef getKind(const WeightSource &weight) {
  return weight.numExperts > 0 ? "moe" : "linear";
}

LayerConfig PackedBinder::getConfig(StringRef quantType, StringRef kind) const {
  MLIRContext *context = module->getContext();
  const Scheme *scheme =
      getRegistry<SchemeRegistry>(context).lookup(quantType, kind);
  return scheme ? scheme->getConfig(context, {}) : LayerConfig();
}

llvm::Expected<std::string>
PackedBinder::findQuantType(const WeightSource &weight) const {
  const QuantizationConfig &description = checkpoint.getConfig();
  if (description.method != QuantizationConfig::kModelSlim)
    return "";
  std::string first;
  for (const WeightSource::Piece &piece : weight.pieces) {
    llvm::Expected<std::string> type = getQuantType(description, piece.name);
    if (!type)
      return type;
    std::string claim = "'" + description.file + "' gives " +
                        quote(piece.name) + " the quant type " + quote(*type);
    bool isRegistered = getRegistry<SchemeRegistry>(module->getContext())
                            .lookup(*type, getKind(weight));
    if (*type == kFloatScheme)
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
  return first;
}

llvm::Expected<std::vector<PackedMatrix>>
PackedBinder::readParts(const WeightSource &weight,
                        MutableArrayRef<int64_t> shape) {
  llvm::Expected<std::vector<PackedMatrix>> parts =
      weight.readPacked(checkpoint, shape);
  if (!parts || parts->front().inputScale == 0)
    return parts;
  for (auto [part, piece] : llvm::zip(*parts, weight.pieces))
    if (!canJoin(parts->front(), part))
      return llvm::createStringError(
          "one layer rounds its input in one way, but " + quote(piece.name) +
          " has another input_scale or input_offset than " +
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
  return DequantizeOp::create(
      builder, codes.getLoc(), getTensorType(codes).clone(builder.getF32Type()),
      codes, scales, zeroPoints,
      llvm::to_vector(llvm::seq(getTensorType(scales).getRank())),
      /*is_unsigned=*/false, /*layer=*/nullptr);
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
  llvm::Expected<std::string> quantType = findQuantType(source);
  if (!quantType)
    return quantType.takeError();
  SmallVector<int64_t> shape(type.getShape());
  llvm::Expected<std::vector<PackedMatrix>> parts = readParts(source, shape);
  if (!parts)
    return parts.takeError();

  LayerConfig config = getConfig(*quantType, getKind(source));
  PackedMatrix &first = parts->front();
  bool isByChannel = config.weight &&
                     config.weight.getGranularity() == Granularity::Channel &&
                     parts->size() == 1 && first.groupBits.size() <= 1 &&
                     llvm::all_of(getScales(first), isValidScale);
  Location loc = builder.getUnknownLoc();
  Value value = isByChannel ? createInt8Weight(builder, loc, first, name)
                            : createReconstruct(builder, loc, *parts, name);
  if (config.activation) {
    for (Operation &op : *builder.getBlock())
      if (isa<DequantizeOp, ReconstructOp>(op))
        op.setAttr(kRoundedAttr, builder.getIndexAttr(int64_t(rounded.size())));
    rounded.push_back({&source, *quantType, first.inputScale,
                       first.inputZeroPoint, std::move(first.bias)});
  }
  value = castTo(builder, value, type.getElementType());
  if (source.numExperts == 0)
    return value;
  SmallVector<ReassociationIndices> groups = {{0, 1}, {2}};
  return tensor::ExpandShapeOp::create(builder, loc, type.clone(shape), value,
                                       groups)
      .getResult();
}

/// By token if `spec` is dynamic, and else with the given scale.
static void roundInput(const Layer &layer, SpecAttr spec, float inputScale,
                       int32_t inputZeroPoint) {
  const LayerOperand &input = layer.operands.front();
  ImplicitLocOpBuilder b(layer.anchor->getLoc(), input.edge->getOwner());
  RankedTensorType type = getTensorType(input.get());
  SmallVector<int64_t> axes;
  Value scale, zeroPoint;
  if (spec.getDynamic()) {
    for (int64_t axis : llvm::seq(type.getRank()))
      if (!llvm::is_contained(input.layout.back(), axis))
        axes.push_back(axis);
    scale = DynamicScaleOp::create(b, type.clone(pick(type.getShape(), axes)),
                                   input.get(), APFloat(float(spec.getMax())),
                                   axes);
  } else {
    scale = createConstant(b, b.getLoc(), {}, std::vector{inputScale}, "");
    if (inputZeroPoint != 0)
      zeroPoint =
          createConstant(b, b.getLoc(), {}, std::vector{inputZeroPoint}, "");
  }
  Value codes = QuantizeOp::create(
      b, type.clone(b.getI8Type()), input.get(), scale, zeroPoint,
      spec.getMin(), spec.getMax(), axes, /*divide=*/false, spec.getRounding(),
      /*layer=*/nullptr);
  input.edge->set(DequantizeOp::create(b, type, codes, scale, zeroPoint, axes,
                                       /*is_unsigned=*/false,
                                       /*layer=*/nullptr));
}

/// Gives the layer a bias that is in the checkpoint, but in no argument.
LogicalResult PackedBinder::setBias(const Layer &layer,
                                    const RoundedWeight &weight) const {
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
  if (layer.kind != "linear" || !product || !constant ||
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

LogicalResult PackedBinder::roundInputs(PipelineRunner runPipeline) {
  if (rounded.empty())
    return success();
  if (failed(prepare(module, runPipeline)))
    return failure();
  DenseMap<Operation *, const RoundedWeight *> weights;
  SetVector<Operation *> unread;
  module.walk([&](Operation *op) {
    if (Attribute index = op->removeAttr(kRoundedAttr)) {
      weights[op] = &rounded[cast<IntegerAttr>(index).getInt()];
      unread.insert(op);
    }
  });
  for (const Layer &layer : findLayers(module)) {
    if (layer.kind != "linear" && layer.kind != "moe")
      continue;
    Value root = getViewRoot(layer.operands[1].get());
    auto parts = llvm::to_vector_of<Operation *>(getPackedParts(root));
    if (parts.empty())
      parts = {root.getDefiningOp()};
    const RoundedWeight *weight = weights.lookup(parts.front());
    if (!weight)
      continue;
    unread.set_subtract(parts);
    roundInput(layer, getConfig(weight->quantType, layer.kind).activation,
               weight->inputScale, weight->inputZeroPoint);
    if (failed(setBias(layer, *weight)))
      return failure();
  }
  for (Operation *op : unread)
    emitWarning(op->getLoc())
        << weights[op]->source->describe() << " is " << weights[op]->quantType
        << ", but no linear or moe layer reads it, so only its weight is "
           "imported";
  simplify(module);
  return success();
}

} // namespace mlir::qgraph
