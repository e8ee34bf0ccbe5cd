//===- RaiseGathered.cpp - Experts whose weights each token gathers -------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Prepare/ExpertProduct.h"

namespace mlir::qgraph {

/// The matrix that the gather reads at each place. One out of range becomes E,
/// which fails the run.
static Value createGatheredChoices(ImplicitLocOpBuilder &b,
                                   tensor::ExtractOp element,
                                   ArrayRef<unsigned> matrixLoops) {
  auto gather = cast<linalg::GenericOp>(element->getParentOp());
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), gather.getOutputs().front());
  for (unsigned loop : matrixLoops)
    sizes[loop] = b.getIndexAttr(1);
  SmallVector<AffineMap> maps = gather.getIndexingMapsArray();
  maps.pop_back();
  return createMap(b, sizes, b.getI64Type(), gather.getInputs(), maps,
                   [&](auto &b, ValueRange x) {
                     Value expert = cloneIndex(b, element, 0, x);
                     return arith::MinUIOp::create(
                         b, expert,
                         arith::ConstantIntOp::create(
                             b, getShape(element.getTensor())[0], 64));
                   });
}

Operation *raiseGathered(ExpertProduct product) {
  SmallVector<OpOperand *> views;
  Value source = product.weight->get();
  while (OpOperand *viewed = getViewedOperand(source.getDefiningOp()))
    source = views.emplace_back(viewed)->get();
  SmallVector<tensor::ExtractOp> elements =
      getGatheredElements(source.getDefiningOp());
  if (elements.size() != 1 || isConstant(source))
    return nullptr;
  // The gather must copy whole matrices of a constant [E, ., .].
  tensor::ExtractOp element = elements.front();
  Value weight = element.getTensor();
  if (getShape(weight).size() != 3 || !getTensorType(weight).hasStaticShape() ||
      !isConstant(weight))
    return nullptr;
  std::optional<unsigned> rows = getCopyingLoop(element, 1),
                          columns = getCopyingLoop(element, 2);
  if (!rows || !columns)
    return nullptr;
  std::array loops = {*rows, *columns};

  // The two sub-indices of the matrix go last.
  MaybeSubIndices parts = getSubIndices(source);
  llvm::erase_if(*parts, [&](const SubIndex &part) {
    return llvm::is_contained(loops, part.axis);
  });
  for (unsigned loop : loops)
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
  if (isTransposed)
    weight = createTranspose(b, weight, {0, 2, 1});
  Value choices = createGatheredChoices(b, element, loops);
  replaceProduct(b, product, weight, [&](auto &b, ValueRange position) {
    return readAt(b, choices, *parts, position);
  });
  return source.getDefiningOp();
}

} // namespace mlir::qgraph
