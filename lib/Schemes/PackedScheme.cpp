//===- PackedScheme.cpp - What the schemes with packed weights share ------===//

#include "Analysis/Builders.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Analysis/Packed.h"
#include "Dialect/Common.h"
#include "Layers/Experts.h"
#include "Schemes/Builtin.h"
#include "Schemes/KernelBuilder.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// 8 bits are symmetric, with a scale a channel. Fewer need more: zero points,
/// and groups of 128.
static SpecAttr getPackedWeights(MLIRContext *context, int bits,
                                 const SchemeOptions &options) {
  int64_t groupSize = options.groupSize != 0 ? options.groupSize
                      : bits == 8            ? -1
                                             : 128;
  return SpecAttr::get(
      context, IntegerType::get(context, 8, IntegerType::Unsigned), 0,
      (1 << bits) - 1, options.symmetricWeights.value_or(bits == 8),
      Granularity::Group,
      /*dynamic=*/false, "minmax", /*power_of_two=*/false, Rounding::Even,
      std::max<int64_t>(groupSize, 0),
      options.groupBits.empty()
          ? DenseI32ArrayAttr()
          : DenseI32ArrayAttr::get(context, options.groupBits));
}

/// Whether each expert is cut alike into `count` parts.
static bool areCutAlike(ArrayRef<ReconstructOp> parts, size_t count) {
  return count != 0 && parts.size() % count == 0 &&
         llvm::all_of(llvm::seq(parts.size()), [&](size_t part) {
           return getShape(ReconstructOp(parts[part])) ==
                  getShape(ReconstructOp(parts[part % count]));
         });
}

/// Fused layers that were packed apart get a kernel each.
static Value buildLinear(OpBuilder &builder, const Layer &layer) {
  SmallVector<ReconstructOp> parts = getPackedParts(layer.operands[1]);
  size_t count = parts.size() == 1 ? 1 : parts.size() / layer.groups;
  KernelWeights whole;
  if ((layer.getTraits().choosesExperts && !getChoices(layer)) ||
      !areCutAlike(parts, count) ||
      (parts.size() != 1 && count * layer.groups != parts.size()) ||
      !readFloatBias(layer, whole))
    return nullptr;
  const LayerOperand &operand = layer.operands.front();
  std::optional<KernelInput> input = buildPerTokenInput(builder, layer);
  if (!input)
    input = arrange(builder, {operand.get()}, operand);

  SmallVector<Value> results;
  ArrayRef<float> bias = whole.bias;
  for (size_t first : llvm::seq(count)) {
    KernelWeights weights;
    weights.shape = {0, getShape(parts[first])[1]};
    for (size_t part = first; part < parts.size(); part += count) {
      weights.packed.push_back(parts[part]);
      weights.shape[0] += getShape(parts[part])[0];
    }
    weights.bias = bias.take_front(weights.shape[0]);
    bias = bias.drop_front(weights.bias.size());
    results.push_back(buildRowProduct(builder, layer, *input, weights));
  }
  return fromCanonical(
      builder,
      builder.createOrFold<tensor::ConcatOp>(
          layer.anchor->getLoc(), layer.resultLayout.size() - 1, results),
      layer.resultLayout, getShape(layer.result));
}

/// The row that `element` reads, for each index of the result but the last.
static Value buildRowIndices(OpBuilder &builder, linalg::GenericOp gather,
                             tensor::ExtractOp element, int64_t rowAxis) {
  ImplicitLocOpBuilder b(gather.getLoc(), builder);
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), gather.getOutputs().front());
  sizes.pop_back();
  SmallVector<AffineMap> maps = gather.getIndexingMapsArray();
  maps.pop_back();
  for (AffineMap &map : maps)
    map = AffineMap::get(sizes.size(), 0, map.getResults(), b.getContext());
  return createMap(b, sizes, b.getI64Type(), gather.getInputs(), maps,
                   [&](ImplicitLocOpBuilder &body, ValueRange x) {
                     return cloneIndex(body, element, rowAxis, x);
                   });
}

static Value buildEmbedding(OpBuilder &builder, const Layer &layer) {
  const LayerOperand &table = layer.operands.front();
  SmallVector<ReconstructOp> parts = getPackedParts(table);
  SmallVector<tensor::ExtractOp> elements = getGatheredElements(layer.anchor);
  if (parts.size() != 1 || elements.size() != 1)
    return nullptr;
  ReconstructOp weight = parts.front();
  auto gather = cast<linalg::GenericOp>(layer.anchor);
  // The last axis of the result must be one whole row of the table.
  tensor::ExtractOp element = elements.front();
  ArrayRef<int64_t> shape = getShape(element.getTensor());
  if (shape.back() != getShape(weight)[1] ||
      getCopyingLoop(element, int64_t(shape.size()) - 1) !=
          gather.getNumLoops() - 1)
    return nullptr;
  return qkernel::RowsOp::create(
      builder, gather.getLoc(), layer.result.getType(), layer.name, weight,
      buildRowIndices(builder, gather, element, table.layout.front().front()));
}

void addPackedScheme(SchemeRegistry &registry, StringRef quantType, int bits,
                     bool roundsTokens) {
  auto getConfig = [=](MLIRContext *context, const SchemeOptions &options) {
    LayerConfig config;
    if (roundsTokens)
      config.activation =
          getSymmetricInt8(context, Granularity::Token, /*dynamic=*/true);
    config.weight = getPackedWeights(context, bits, options);
    return config;
  };
  for (StringRef kind : {"linear", "moe"})
    cantFail(registry.add(quantType, kind,
                          {kBuiltinOrigin, getConfig, buildLinear}));
  cantFail(registry.add(quantType, "embedding",
                        {kBuiltinOrigin, getConfig, buildEmbedding}));
}

} // namespace mlir::qgraph
