//===- Convert.cpp - Stage 3: annotations to Q/DQ ops ---------------------===//

#include "Convert/Convert.h"
#include "Analysis/Layout.h"
#include "Convert/Packing.h"
#include "Convert/Scales.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Numerics/QuantizeOps.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTCONVERT
#include "qgraph/Passes.h.inc"

/// Builds the constants of `parameters`. An all-zero zero point is left out.
static QuantizeOps createParameters(OpBuilder &builder, AnnotateOp op,
                                    const Parameters &parameters) {
  QuantizeOps ops{parameters.format};
  ops.axes.assign(op.getAxes());
  ops.layer = op.getLayerAttr();
  SmallVector<int64_t> shape = pick(getShape(op), op.getAxes());
  if (!parameters.dynamic)
    ops.scale = createConstant(builder, op.getLoc(), shape, parameters.scales,
                               op.getSite() + ".scale");
  if (llvm::any_of(parameters.zeroPoints, [](int32_t z) { return z != 0; }))
    ops.zeroPoint =
        createConstant(builder, op.getLoc(), shape, parameters.zeroPoints,
                       op.getSite() + ".zero_point");
  return ops;
}

template <typename Code>
static Value createCodes(OpBuilder &builder, AnnotateOp op,
                         const AnnotatedConstant &constant,
                         const Parameters &parameters) {
  std::vector<Code> codes(constant.values.size());
  Code *next = codes.data();
  constant.forEachRow([&](ArrayRef<float> row, int64_t index) {
    Grid grid = parameters.getGrid(index);
    if (grid.format.quantizesToNearest())
      next = llvm::transform(row, next, [grid](float value) {
        return Code(int32_t(grid.encode(value)));
      });
    else
      next = llvm::transform(row, next, [grid](float value) {
        return Code(grid.quantize(value));
      });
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
  unsigned bits = parameters.format.bits;
  auto *create = bits == 8    ? createCodes<int8_t>
                 : bits == 16 ? createCodes<int16_t>
                              : createCodes<int32_t>;
  Value codes = create(builder, op, *constant, parameters);
  QuantizeOps ops = createParameters(builder, op, parameters);
  ArrayRef<int64_t> stored = constant->storedAxes;
  for (int64_t &axis : ops.axes)
    axis = llvm::find(stored, axis) - stored.begin();
  Value values = ops.dequantize(builder, op.getLoc(), codes);
  return createBroadcastLike(builder, values, stored, op.getInput());
}

static FailureOr<Value> convertSite(AnnotateOp op, const Parameters &parameters,
                                    WeightPacker &packer) {
  if (hasGroups(op.getSpec()))
    return packer.pack(op);
  OpBuilder builder(op);
  if (isLeftToKernel(op.getSpec())) {
    for (Operation *reader : op->getUsers())
      if (isa<linalg::LinalgOp>(reader))
        reader->setAttr(kMayRoundAttr, builder.getUnitAttr());
    return op.getInput();
  }
  if (!parameters.dynamic && isConstant(op.getInput()))
    return convertConstant(builder, op, parameters);
  return createParameters(builder, op, parameters)
      .round(builder, op.getLoc(), op.getInput());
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
    FailureOr<Value> value = convertSite(op, chosen, packer);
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
      return signalPassFailure();
    getOperation()->walk([&](Operation *op) {
      roundings += isa<QuantizeOp>(op);
      packed += isa<ReconstructOp>(op);
    });
  }
};
} // namespace

} // namespace mlir::qgraph
