//===- ToUpstream.cpp - Q/DQ form as upstream's quant types and casts -----===//

#include "Convert/Convert.h"
#include "Import/Quantized/Conversions.h"
#include "Lowering/Kernels/Kernels.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTTOUPSTREAM
#include "qgraph/Passes.h.inc"

// The warnings about what the upstream form cannot express.
constexpr StringLiteral kReciprocalLoss =
    "quant.qcast does not record multiplication by the scale's reciprocal, so "
    "a code near a tie may move by one step";
constexpr StringLiteral kTiesLoss =
    "quant.qcast does not record that ties round away from zero, or by a shift";
constexpr StringLiteral kPairLoss =
    "upstream's --canonicalize and --inline erase a quant.dcast of a "
    "quant.qcast, which leaves that edge float";
constexpr StringLiteral kTypeLoss =
    "no quant type has scales that are found at run time or vary along several "
    "axes, so these conversions become plain arithmetic";
constexpr StringLiteral kNameLoss =
    "the names of arguments and results are dropped";
constexpr StringLiteral kAliasLoss =
    "results no longer overwrite their arguments in place";

/// Where each kind of loss occurs, to warn of it once.
using Losses = llvm::MapVector<StringRef, SmallVector<Location, 0>>;

static bool isOurs(NamedAttribute attribute) {
  return attribute.getName().strref().starts_with("qgraph.");
}

static LogicalResult verifyIsQdqForm(ModuleOp module) {
  WalkResult result = module.walk([](Operation *op) -> WalkResult {
    if (isa<AnnotateOp>(op))
      return emitError(op->getLoc())
             << "cannot export an annotation; run --quant-convert first";
    if (isa_and_nonnull<qkernel::QKernelDialect>(op->getDialect()) ||
        op->hasAttr(kProgramsAttr))
      return emitError(op->getLoc())
             << "cannot export a fused or lowered model; export the result of "
                "--quant-convert";
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Null if no type can hold the conversion.
static quant::QuantizedType getType(MLIRContext *context,
                                    const std::optional<Conversion> &from,
                                    bool isUnsigned) {
  if (!from || from->getAxes().size() > 1)
    return nullptr;
  Builder b(context);
  unsigned flags = isUnsigned ? 0 : quant::QuantizationFlags::Signed;
  Type storage = b.getIntegerType(from->bits);
  size_t count =
      std::max(from->scale.values.size(), from->zeroPoint.values.size());
  SmallVector<double> scales;
  SmallVector<int64_t> zeroPoints;
  for (size_t index : llvm::seq(count)) {
    scales.push_back(from->scale[index]);
    zeroPoints.push_back(static_cast<int64_t>(from->zeroPoint[index]));
  }
  if (from->getAxes().empty())
    return quant::UniformQuantizedType::get(flags, storage, b.getF32Type(),
                                            scales[0], zeroPoints[0], from->min,
                                            from->max);
  return quant::UniformQuantizedPerAxisType::get(
      flags, storage, b.getF32Type(), scales, zeroPoints,
      static_cast<int32_t>(from->getAxes().front()), from->min, from->max);
}

static Value castStorage(OpBuilder &builder, Location loc, Value value,
                         Type element) {
  return quant::StorageCastOp::create(
      builder, loc, getTensorType(value).clone(element), value);
}

/// Casts integers to the quant type of `conversion`; null if there is none. If
/// they were just cast from a type that differs only in its range, this gives
/// the value from before that cast, so that a qcast feeds its dcast directly.
static Value addType(OpBuilder &builder, Location loc, Value codes,
                     const std::optional<Conversion> &conversion) {
  auto getTypeOf = [&](const std::optional<Conversion> &from) {
    return getType(builder.getContext(), from,
                   from && conversion->isUnsigned());
  };
  quant::QuantizedType type = getTypeOf(conversion);
  if (!type)
    return nullptr;
  if (auto cast = codes.getDefiningOp<quant::StorageCastOp>()) {
    auto earlier =
        mlir::cast<quant::QuantizedType>(getElementTypeOrSelf(cast.getInput()));
    Conversion narrowed = *conversion;
    narrowed.min = earlier.getStorageTypeMin();
    narrowed.max = earlier.getStorageTypeMax();
    if (earlier.isSigned() == type.isSigned() && earlier == getTypeOf(narrowed))
      return cast.getInput();
  }
  return castStorage(builder, loc, codes, type);
}

static bool hasExactReciprocal(double scale) {
  int exponent = 0;
  return std::frexp(scale, &exponent) == 0.5;
}

/// These return the replacement, or null if no type holds the scales.
static Value exportOp(OpBuilder &builder, QuantizeOp op, Losses &losses) {
  std::optional<Conversion> conversion = readConversion(op);
  if (!conversion)
    return nullptr;
  // A range such as [0, 127] has either sign, so its readers decide.
  bool isUnsigned = conversion->isUnsigned() ||
                    (conversion->min >= 0 &&
                     llvm::any_of(op->getUsers(), [](Operation *user) {
                       auto reader = dyn_cast<DequantizeOp>(user);
                       return reader && reader.getIsUnsigned();
                     }));
  quant::QuantizedType type = getType(op.getContext(), conversion, isUnsigned);
  if (!type)
    return nullptr;
  if (!op.getDivide() &&
      !llvm::all_of(conversion->scale.values, hasExactReciprocal))
    losses[kReciprocalLoss].push_back(op.getLoc());
  if (op.getRounding() != Rounding::Even)
    losses[kTiesLoss].push_back(op.getLoc());
  Value typed = quant::QuantizeCastOp::create(
      builder, op.getLoc(), op.getType().clone(type), op.getInput());
  return castStorage(builder, op.getLoc(), typed, type.getStorageType());
}

static Value exportOp(OpBuilder &builder, DequantizeOp op, Losses &losses) {
  Value typed =
      addType(builder, op.getLoc(), op.getInput(), readConversion(op));
  if (!typed)
    return nullptr;
  if (typed.getDefiningOp<quant::QuantizeCastOp>())
    losses[kPairLoss].push_back(op.getLoc());
  return quant::DequantizeCastOp::create(builder, op.getLoc(), op.getType(),
                                         typed);
}

static void exportConversions(ModuleOp module, Losses &losses) {
  IRRewriter rewriter(module.getContext());
  module.walk([&](Operation *op) {
    TypeSwitch<Operation *>(op).Case<QuantizeOp, DequantizeOp>([&](auto typed) {
      rewriter.setInsertionPoint(op);
      if (Value replacement = exportOp(rewriter, typed, losses))
        rewriter.replaceOp(op, replacement);
      else
        losses[kTypeLoss].push_back(op->getLoc());
    });
  });
  expandConversions(module);
}

/// Reads the `qgraph.quantized` attribute of an argument or result.
static FailureOr<Conversion> readQuantizedAttr(func::FuncOp function,
                                               Attribute attribute, Type type) {
  auto reject = [&](StringRef reason) {
    return emitError(function.getLoc())
           << "cannot export " << kQuantizedAttr << ": " << reason;
  };
  auto entries = dyn_cast<DictionaryAttr>(attribute);
  if (!entries)
    return reject("it has no scale yet; run --quant-convert first");
  if (!function.getBody().hasOneBlock() ||
      !function.symbolKnownUseEmpty(function->getParentOp()))
    return reject("its function must have one block and no callers");
  Type storage = getElementTypeOrSelf(type);
  if (!isa<RankedTensorType>(type) ||
      !(storage.isSignlessInteger(8) || storage.isSignlessInteger(16)))
    return reject("it must be on a ranked tensor of i8 or i16");
  auto scale = entries.getAs<FloatAttr>("scale");
  auto zeroPoint = entries.getAs<IntegerAttr>("zero_point");
  Conversion conversion = NumberFormat::forStorage(
      storage.getIntOrFloatBitWidth(), /*isUnsigned=*/false);
  if (scale && zeroPoint) {
    conversion.scale = scale.getValueAsDouble();
    conversion.zeroPoint = zeroPoint.getValue().signedRoundToDouble();
    if (conversion.isValid())
      return conversion;
  }
  return reject("it needs a valid scale and zero_point");
}

static WalkResult exportArguments(func::FuncOp function) {
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    Attribute quantized = function.getArgAttr(index, kQuantizedAttr);
    if (!quantized)
      continue;
    FailureOr<Conversion> conversion =
        readQuantizedAttr(function, quantized, type);
    if (failed(conversion))
      return failure();
    BlockArgument argument = function.getArgument(index);
    argument.setType(getTensorType(argument).clone(
        getType(function.getContext(), *conversion, /*isUnsigned=*/false)));
    OpBuilder builder(function.getBody());
    Value codes = castStorage(builder, argument.getLoc(), argument,
                              getElementTypeOrSelf(type));
    argument.replaceAllUsesExcept(codes, codes.getDefiningOp());
    updateSignature(function);
  }
  return success();
}

static WalkResult exportResults(func::FuncOp function) {
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    Attribute quantized = function.getResultAttr(index, kQuantizedAttr);
    if (!quantized)
      continue;
    FailureOr<Conversion> conversion =
        readQuantizedAttr(function, quantized, type);
    if (failed(conversion))
      return failure();
    Operation *terminator = function.front().getTerminator();
    OpBuilder builder(terminator);
    terminator->setOperand(index,
                           addType(builder, terminator->getLoc(),
                                   terminator->getOperand(index), *conversion));
    updateSignature(function);
  }
  return success();
}

/// A layer's name stays as its location.
static void dropAttributes(Operation *op, Losses &losses) {
  auto drop = [&](DictionaryAttr attributes) {
    if (attributes.contains(kNameAttr))
      losses[kNameLoss].push_back(op->getLoc());
    if (attributes.contains(kAliasesAttr))
      losses[kAliasLoss].push_back(op->getLoc());
    return DictionaryAttr::get(
        op->getContext(),
        llvm::filter_to_vector(attributes, std::not_fn(isOurs)));
  };
  if (auto name = op->getAttrOfType<StringAttr>(kLayerAttr))
    op->setLoc(NameLoc::get(name, op->getLoc()));
  op->setDiscardableAttrs(drop(op->getDiscardableAttrDictionary()));
  auto function = dyn_cast<FunctionOpInterface>(op);
  if (!function)
    return;
  for (unsigned index : llvm::seq(function.getNumArguments()))
    if (DictionaryAttr attributes = function.getArgAttrDict(index))
      function.setArgAttrs(index, drop(attributes));
  for (unsigned index : llvm::seq(function.getNumResults()))
    if (DictionaryAttr attributes = function.getResultAttrDict(index))
      function.setResultAttrs(index, drop(attributes));
}

static WalkResult verifyIsExported(Operation *op) {
  if (!isa_and_nonnull<QGraphDialect>(op->getDialect()))
    return success();
  return emitError(op->getLoc()) << "cannot export '" << op->getName()
                                 << "' as a cast or as arithmetic";
}

static LogicalResult toUpstream(ModuleOp module) {
  // Elided scales would pass for ones that are found at run time.
  if (failed(verifyIsQdqForm(module)) ||
      failed(verifyHasValues(module, "exporting")) ||
      module.walk(exportArguments).wasInterrupted())
    return failure();
  Losses losses;
  // Canonicalization would erase the casts along with the dead ops.
  eraseDeadOps(module);
  exportConversions(module, losses);
  if (module.walk(exportResults).wasInterrupted() ||
      module.walk(verifyIsExported).wasInterrupted())
    return failure();
  eraseDeadOps(module);
  module.walk([&](Operation *op) { dropAttributes(op, losses); });
  for (const auto &[message, places] : losses)
    emitWarning(places.front())
        << message << " (" << places.size()
        << (places.size() == 1 ? " place)" : " places)");
  return success();
}

namespace {
struct ToUpstreamPass : impl::QuantToUpstreamBase<ToUpstreamPass> {
  void runOnOperation() override {
    if (failed(toUpstream(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
