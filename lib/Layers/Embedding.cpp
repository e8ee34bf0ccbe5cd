//===- Embedding.cpp - Rows of a constant table ---------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Flow.h"

namespace mlir::qgraph {

/// Data chooses along one axis of a constant table, whose rows are copied.
static std::optional<Layout> getTableLayout(tensor::ExtractOp element) {
  Layout layout(2);
  for (auto [axis, index] : llvm::enumerate(element.getIndices())) {
    bool copied = index.getDefiningOp<linalg::IndexOp>() ||
                  getShape(element.getTensor())[axis] == 1;
    layout[copied].push_back(int64_t(axis));
  }
  if (layout[0].size() != 1 ||
      !getTensorType(element.getTensor()).hasStaticShape() ||
      ShapedType::getNumElements(
          pick(getShape(element.getTensor()), layout[1])) < 2)
    return std::nullopt;
  return layout;
}

std::optional<Layer> matchEmbedding(Operation *op) {
  SmallVector<tensor::ExtractOp> elements = getGatheredActivations(op);
  if (elements.size() != 1 || !isConstant(elements.front().getTensor()))
    return std::nullopt;
  std::optional<Layout> layout = getTableLayout(elements.front());
  if (!layout)
    return std::nullopt;
  Layer layer = createLayer("embedding", op);
  layer.operands = {
      {&elements.front().getTensorMutable(), OperandRole::Weight, *layout}};
  return layer;
}

/// A table of masks is gathered like an embedding.
static bool holdsMask(Value table) {
  std::optional<StridedConstant> constant = readConstant(table);
  bool found = false;
  if (constant)
    forEachOffset(constant->shape, constant->strides, constant->offset,
                  [&](int64_t offset) {
                    found |=
                        std::abs(constant->elements[offset]) > kMaskMagnitude;
                  });
  return found;
}

static std::string whyEmbeddingStaysFloat(const Layer &layer, Request request) {
  if (holdsMask(layer.operands.front().get()))
    return "its table holds a mask";
  if (request == Request::Default && feedsIndices(layer.result))
    return "its table holds indices";
  return "";
}

static void annotateEmbedding(const Layer &layer, const LayerConfig &config,
                              Annotations &annotations) {
  annotateIfSet(layer, layer.operands.front(), config.weight, annotations);
}

void addEmbeddingKind(KindRegistry &kinds) {
  KindTraits traits;
  traits.computation = Computation::Lookup;
  traits.form = CanonicalForm{/*activations=*/0, /*rank=*/0, /*weightRank=*/2};
  traits.annotator = annotateEmbedding;
  traits.whyFloat = whyEmbeddingStaysFloat;
  cantFail(kinds.add("embedding", traits));
}

} // namespace mlir::qgraph
