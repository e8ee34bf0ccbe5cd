//===- Fuse.cpp - Stage 4: layers to kernel ops ---------------------------===//

#include "Fuse/Fuse.h"
#include "Annotate/Annotations.h"
#include "Dialect/Common.h"
#include "Dialect/QGraph/FormatVersion.h"
#include "Layers/Products.h"
#include "Layers/Validity.h"
#include "Simplify/Simplify.h"
#include "Support/PassDetail.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "qgraph/Kind.h"
#include "llvm/Support/DebugLog.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_QUANTFUSE
#include "qgraph/Passes.h.inc"

/// Also through arithmetic on the constant.
static bool comesFromPackedMatrix(const LayerOperand &operand) {
  if (operand.role != OperandRole::Weight || !isConstant(operand.get()))
    return false;
  SetVector<Operation *> ops;
  ops.insert(operand.get().getDefiningOp());
  for (size_t next = 0; next < ops.size(); ++next) {
    if (isa<ReconstructOp>(ops[next]))
      return true;
    for (Value source : ops[next]->getOperands())
      if (isa<TensorType>(source.getType()) && isConstant(source))
        ops.insert(source.getDefiningOp());
  }
  return false;
}

/// Whether a product reads rounded numbers on its second side.
static bool isQuantizedProduct(const Layer &layer) {
  return isProduct(layer) &&
         (isDequantized(layer.operands[1].get()) ||
          comesFromPackedMatrix(layer.operands[1])) &&
         (!isMatmul(layer) || isDequantized(layer.operands[0].get()));
}

/// Q/DQ form does not record its scheme: each one recognizes its own work.
/// Returns the new results, and the quant type that built them.
static std::pair<KernelResults, StringRef>
buildKernel(const SchemeRegistry &schemes, const Layer &layer) {
  Value last = layer.result;
  for (const LayerResult &other : layer.otherResults)
    if (last.getDefiningOp()->isBeforeInBlock(other.value.getDefiningOp()))
      last = other.value;
  OpBuilder builder(last.getContext());
  builder.setInsertionPointAfterValue(last);
  for (StringRef quantType : llvm::reverse(schemes.getQuantTypes()))
    if (const Scheme *scheme = schemes.lookup(quantType, layer.kind))
      if (scheme->buildKernel)
        if (KernelResults results = scheme->buildKernel(builder, layer);
            Value(results))
          return {results, quantType};
  return {nullptr, kFloatScheme};
}

static void replaceResults(const Layer &layer, ArrayRef<Value> results) {
  for (auto [old, result] : llvm::zip(layer.getResults(), results))
    if (result)
      old.replaceUsesWithIf(result, [](OpOperand &use) {
        // Sizes keep coming from the original op's init.
        return !isa<tensor::DimOp>(use.getOwner());
      });
  // A reader of one result may lie before the op of another, and so before the
  // kernel.
  if (!layer.otherResults.empty())
    sortTopologically(layer.result.getDefiningOp()->getBlock());
}

bool isInKernelForm(ModuleOp module) {
  return containsOp(module, isKernelOp) &&
         !containsOp(module, llvm::IsaPred<AnnotateOp>) &&
         llvm::none_of(findLayers(module), isQuantizedProduct);
}

FailureOr<UnfitLayers> fuse(ModuleOp module) {
  MLIRContext *context = module.getContext();
  dropAnnotations(module);
  module->removeAttr(kRescaledAttr);
  const auto &schemes = getRegistry<SchemeRegistry>(context);
  UnfitLayers unfit;
  FailureOr<std::vector<Layer>> layers = findValidLayers(module);
  if (failed(layers))
    return failure();
  for (Layer &layer : *layers) {
    KernelResults results = nullptr;
    StringRef quantType = kFloatScheme;
    context->executeAction<FuseLayerAction>(
        [&] { std::tie(results, quantType) = buildKernel(schemes, layer); },
        {layer.anchor});
    LDBG("quant-fuse") << layer.name << " (" << layer.kind
                       << "): " << (Value(results) ? quantType : "no")
                       << " kernel";
    if (isFloatScheme(quantType) && isQuantizedProduct(layer))
      unfit.emplace_back(layer.name, layer.anchor->getLoc());
    if (!Value(results))
      continue;
    replaceResults(layer, results.values);
    // Assertions would keep the replaced ops alive.
    for (Operation *op : layer.ops)
      op->walk([](cf::AssertOp assertion) { assertion.erase(); });
    // So would the unknown effects of another dialect's op.
    if (layer.anchor->use_empty() && !isMemoryEffectFree(layer.anchor))
      layer.anchor->erase();
  }
  simplify(module);

  RewritePatternSet patterns(context);
  populateLayoutPatterns(patterns);
  populateRequantizePatterns(patterns);
  populateEpiloguePatterns(patterns);
  simplify(module, std::move(patterns));
  stampFormatVersion(module);
  return unfit;
}

namespace {
struct FusePass : impl::QuantFuseBase<FusePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(verifySizeLimits(module)))
      return signalPassFailure();
    auto unfit = fuse(module);
    if (failed(unfit))
      return signalPassFailure();
    for (auto &[name, loc] : *unfit)
      emitWarning(loc) << "no integer kernel fits the quantization of '" << name
                       << "', so it keeps its rounding but runs in f32";
    warnOfPlainProducts(module);
    unfitLayers += unfit->size();
    module.walk([&](Operation *op) {
      kernels += isKernelOp(op);
      roundings += isa<QuantizeOp>(op);
    });
  }
};
} // namespace

} // namespace mlir::qgraph
