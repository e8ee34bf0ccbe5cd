//===- Convert.cpp - Stage 3: annotations to Q/DQ ops ---------------------===//

#include "Convert/Convert.h"
#include "Analysis/Layout.h"
#include "Convert/PackWeights.h"
#include "Convert/Scales.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Schemes/Encodings.h"
#include "Simplify/Simplify.h"
#include "Simplify/Sizes.h"
#include "Support/PassDetail.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTCONVERT
#include "qgraph/Passes.h.inc"

/// The scale and zero point operands. An all-zero zero point is left out.
static std::pair<Value, Value> createParameters(OpBuilder &builder,
                                                AnnotateOp op,
                                                const Parameters &parameters) {
  Location loc = op.getLoc();
  SmallVector<int64_t> shape = pick(getShape(op), op.getAxes());
  if (parameters.dynamic) {
    auto divisor = static_cast<float>(parameters.max - parameters.min) /
                   (parameters.isUnsigned ? 1.0F : 2.0F);
    return {DynamicScaleOp::create(builder, loc, op.getType().clone(shape),
                                   op.getInput(), APFloat(divisor),
                                   op.getAxes()),
            nullptr};
  }
  Value scale = createConstant(builder, loc, shape, parameters.scales,
                               op.getSite() + ".scale");
  if (llvm::all_of(parameters.zeroPoints, [](int32_t z) { return z == 0; }))
    return {scale, nullptr};
  return {scale, createConstant(builder, loc, shape, parameters.zeroPoints,
                                op.getSite() + ".zero_point")};
}

static Value convertActivation(OpBuilder &builder, AnnotateOp op,
                               const Parameters &parameters) {
  auto [scale, zeroPoint] = createParameters(builder, op, parameters);
  Value codes = QuantizeOp::create(
      builder, op.getLoc(),
      op.getType().clone(builder.getIntegerType(parameters.bits)),
      op.getInput(), scale, zeroPoint, parameters.min, parameters.max,
      op.getAxes(), /*divide=*/false, parameters.rounding, op.getLayerAttr());
  return DequantizeOp::create(builder, op.getLoc(), op.getType(), codes, scale,
                              zeroPoint, op.getAxes(), parameters.isUnsigned,
                              op.getLayerAttr());
}

template <typename Code>
static Value createCodes(OpBuilder &builder, AnnotateOp op,
                         const AnnotatedConstant &constant,
                         const Parameters &parameters) {
  std::vector<Code> codes(constant.values.size());
  Code *next = codes.data();
  constant.forEachRow([&](ArrayRef<float> row, int64_t index) {
    // A grid gives the same codes where it applies, and vectorizes.
    if (sizeof(Code) < sizeof(int32_t) &&
        parameters.rounding == Rounding::Even) {
      next = llvm::transform(
          row, next, [grid = parameters.getGrid(index)](float value) {
            return static_cast<Code>(static_cast<int32_t>(grid.encode(value)));
          });
      return;
    }
    for (float value : row) {
      double code = roundToInteger(value * (1 / parameters.scales[index]),
                                   parameters.rounding);
      code = std::clamp(code + parameters.zeroPoints[index],
                        double(parameters.min), double(parameters.max));
      *next++ = static_cast<Code>(static_cast<int64_t>(code));
    }
  });
  return createConstant(builder, op.getLoc(), constant.shape, codes,
                        op.getSite());
}

/// Quantizes the stored values only, and broadcasts after dequantizing.
static FailureOr<Value> convertConstant(OpBuilder &builder, AnnotateOp op,
                                        const Parameters &parameters) {
  FailureOr<AnnotatedConstant> constant = readAnnotatedConstant(op);
  if (failed(constant))
    return failure();
  auto *create = parameters.bits == 8    ? createCodes<int8_t>
                 : parameters.bits == 16 ? createCodes<int16_t>
                                         : createCodes<int32_t>;
  Value codes = create(builder, op, *constant, parameters);
  auto [scale, zeroPoint] = createParameters(builder, op, parameters);
  ArrayRef<int64_t> stored = constant->storedAxes;
  auto axes = llvm::map_to_vector(op.getAxes(), [&](int64_t axis) -> int64_t {
    return llvm::find(stored, axis) - stored.begin();
  });
  Value values = DequantizeOp::create(
      builder, op.getLoc(), op.getType().clone(constant->shape), codes, scale,
      zeroPoint, axes, parameters.isUnsigned, op.getLayerAttr());
  return createBroadcastLike(builder, values, stored, op.getInput());
}

static void warnOfWidening(ArrayRef<AnnotateOp> biases, int64_t scales) {
  if (biases.empty())
    return;
  AnnotateOp first = biases.front();
  std::string others =
      biases.size() == 1
          ? "fits"
          : "and " + std::to_string(biases.size() - 1) + " more fit";
  emitWarning(first.getLoc())
      << "widened " << scales << " weight scale(s) so that site '"
      << first.getSite() << "' " << others << " int32";
}

LogicalResult convert(ModuleOp module) {
  // A weight is dequantized where its annotation stands.
  moveConstantsToReaders(module);
  FailureOr<Sites> sites = resolveSites(module);
  if (failed(sites) || failed(verifyDerivedSites(module, *sites)) ||
      failed(verifySizeLimits(module)))
    return failure();
  std::vector<Parameters> parameters;
  for (const SharingGroup &group : sites->groups) {
    FailureOr<Parameters> chosen =
        hasGroups(group.spec) ? Parameters() : chooseParameters(group);
    if (failed(chosen))
      return failure();
    warnOfLostLevels(group, *chosen);
    parameters.push_back(std::move(*chosen));
  }
  auto getInputScale = [&](const DerivedSite &site) {
    return parameters[site.input].scales.front();
  };
  SmallVector<AnnotateOp> largeBiases;
  int64_t widened = 0;
  for (const DerivedSite &site : sites->derived) {
    FailureOr<int64_t> count =
        fitBias(site.op, getInputScale(site), parameters[site.weight]);
    if (failed(count))
      return failure();
    if (*count != 0)
      largeBiases.push_back(site.op);
    widened += *count;
  }
  warnOfWidening(largeBiases, widened);

  WeightPacker packer;
  auto replace = [&](AnnotateOp op, const Parameters &chosen) -> LogicalResult {
    OpBuilder builder(op);
    FailureOr<Value> value = hasGroups(op.getSpec()) ? packer.pack(op)
                             : !chosen.dynamic && isConstant(op.getInput())
                                 ? convertConstant(builder, op, chosen)
                                 : convertActivation(builder, op, chosen);
    if (failed(value))
      return failure();
    op.replaceAllUsesWith(*value);
    op.erase();
    return success();
  };
  for (const DerivedSite &site : sites->derived)
    if (failed(replace(site.op, deriveParameters(getInputScale(site),
                                                 parameters[site.weight]))))
      return failure();
  for (auto [group, chosen] : llvm::zip_equal(sites->groups, parameters))
    for (AnnotateOp op : group.members)
      if (failed(replace(op, chosen)))
        return failure();
  dropAnnotations(module);
  module.walk([](Operation *op) {
    for (StringRef name : {kDecisionAttr, kReasonAttr, kPerTokenAttr})
      op->removeDiscardableAttr(name);
  });
  simplify(module);
  if (failed(quantizeBorders(module)))
    return failure();
  stampFormatVersion(module);
  return success();
}

namespace {
struct ConvertPass : impl::QuantConvertBase<ConvertPass> {
  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace mlir::qgraph
