//===- RaiseGathered.cpp - Experts whose weights each token gathers -------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Prepare/ExpertProduct.h"

namespace mlir::qgraph {

/// The loops that run over whole matrices of a constant [E, ., .], if nothing
/// else in the gather depends on them.
static std::optional<std::array<unsigned, 2>>
findMatrixLoops(linalg::GenericOp gather, tensor::ExtractOp element) {
  Value table = element.getTensor();
  if (element->getParentOp() != gather || getShape(table).size() != 3 ||
      !getTensorType(table).hasStaticShape() || !isConstant(table))
    return std::nullopt;
  std::array<unsigned, 2> loops = {};
  for (auto [number, loop] : llvm::enumerate(loops)) {
    auto index =
        element.getIndices()[number + 1].getDefiningOp<linalg::IndexOp>();
    if (!index || !index->hasOneUse())
      return std::nullopt;
    loop = index.getDim();
    bool isReadElsewhere =
        getShape(gather.getResult(0))[loop] != getShape(table)[number + 1];
    gather.walk([&, loop = loop](linalg::IndexOp other) {
      isReadElsewhere |= other != index && other.getDim() == loop;
    });
    for (OpOperand *input : gather.getDpsInputOperands())
      isReadElsewhere |=
          gather.getMatchingIndexingMap(input).isFunctionOfDim(loop);
    if (isReadElsewhere)
      return std::nullopt;
  }
  return loops;
}

/// The matrix that the gather reads at each place. One out of range becomes E,
/// which fails the run.
static Value createGatheredChoices(ImplicitLocOpBuilder &b,
                                   linalg::GenericOp gather,
                                   ArrayRef<unsigned> matrixLoops) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), gather.getOutputs().front());
  for (unsigned loop : matrixLoops)
    sizes[loop] = b.getIndexAttr(1);
  SmallVector<AffineMap> maps = gather.getIndexingMapsArray();
  maps.pop_back();
  return createMap(
      b, sizes, b.getI64Type(), gather.getInputs(), maps,
      [&](auto &b, ValueRange x) {
        IRMapping mapping;
        mapping.map(gather.getRegionInputArgs(), x.drop_back());
        tensor::ExtractOp element = getGatheredElements(gather).front();
        for (Operation &step : gather.getBlock()->without_terminator())
          if (&step != element)
            b.clone(step, mapping);
        Value expert = arith::IndexCastOp::create(
            b, b.getI64Type(),
            mapping.lookupOrDefault(element.getIndices().front()));
        return arith::MinUIOp::create(
            b, expert,
            arith::ConstantIntOp::create(b, getShape(element.getTensor())[0],
                                         64));
      });
}

Operation *raiseGathered(ExpertProduct product) {
  SmallVector<OpOperand *> views;
  Value source = product.weight->get();
  while (OpOperand *viewed = getViewedOperand(source.getDefiningOp()))
    source = views.emplace_back(viewed)->get();
  SmallVector<tensor::ExtractOp> elements =
      getGatheredElements(source.getDefiningOp());
  auto gather = source.getDefiningOp<linalg::GenericOp>();
  if (elements.size() != 1 || isConstant(source))
    return nullptr;
  std::optional<std::array<unsigned, 2>> loops =
      findMatrixLoops(gather, elements.front());
  if (!loops)
    return nullptr;

  // The two sub-indices of the matrix go last.
  MaybeSubIndices parts = getSubIndices(source);
  llvm::erase_if(*parts, [&](const SubIndex &part) {
    return llvm::is_contained(*loops, part.axis);
  });
  for (unsigned loop : *loops)
    parts->push_back({loop, 1, getShape(source)[loop]});
  for (OpOperand *view : llvm::reverse(views))
    parts = moveToResult(parts, *view);
  parts = moveToLoops(parts, *product.weight);
  if (!parts)
    return nullptr;
  SubIndex depth = parts->pop_back_val(), channel = parts->pop_back_val();
  bool isTransposed = channel.axis == product.depth;
  if (isTransposed)
    std::swap(channel, depth);
  if (!(depth == SubIndex{product.depth, 1, product.extents[product.depth]}) ||
      channel.stride != 1 || !setColumn(product, channel.axis, channel.size) ||
      !chooseByRow(product, *parts))
    return nullptr;

  ImplicitLocOpBuilder b(product.op.getLoc(), product.op);
  Value weight = elements.front().getTensor();
  if (isTransposed)
    weight = createTranspose(b, weight, {0, 2, 1});
  Value choices = createGatheredChoices(b, gather, *loops);
  replaceProduct(b, product, weight, [&](auto &b, ValueRange position) {
    return readAt(b, choices, *parts, position);
  });
  return gather;
}

} // namespace mlir::qgraph
