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

Operation *raiseGathered(ExpertProduct p) {
  SmallVector<OpOperand *> views;
  Value source = p.weight->get();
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

  // The two digits of the matrix go last.
  std::optional<Digits> digits = getDigits(source);
  llvm::erase_if(*digits, [&](const Digit &digit) {
    return llvm::is_contained(*loops, digit.axis);
  });
  for (unsigned loop : *loops)
    digits->push_back({loop, 1, getShape(source)[loop]});
  for (OpOperand *view : llvm::reverse(views))
    digits = digits ? moveToResult(*digits, *view) : std::nullopt;
  digits = digits ? moveToLoops(*digits, *p.weight) : std::nullopt;
  if (!digits)
    return nullptr;
  Digit depth = digits->pop_back_val(), channel = digits->pop_back_val();
  bool isTransposed = channel.axis == p.depth;
  if (isTransposed)
    std::swap(channel, depth);
  if (!(depth == Digit{p.depth, 1, p.extents[p.depth]}) || channel.unit != 1 ||
      !setColumn(p, channel.axis, channel.size) || !chooseByRow(p, *digits))
    return nullptr;

  ImplicitLocOpBuilder b(p.op.getLoc(), p.op);
  Value weight = elements.front().getTensor();
  if (isTransposed)
    weight = createTranspose(b, weight, {0, 2, 1});
  Value choices = createGatheredChoices(b, gather, *loops);
  replaceProduct(b, p, weight, [&](auto &b, ValueRange position) {
    return readAt(b, choices, *digits, position);
  });
  return gather;
}

} // namespace mlir::qgraph
