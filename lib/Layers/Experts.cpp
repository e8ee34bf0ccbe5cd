//===- Experts.cpp - The one spelling of a moe layer ----------------------===//

#include "Layers/Experts.h"
#include "Analysis/Builders.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Products.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qgraph {

/// The loops are the rows, then n, then k.
static SmallVector<AffineMap> getMaps(MLIRContext *context, unsigned rows) {
  AffineMap loops = AffineMap::getMultiDimIdentityMap(rows + 2, context);
  return {loops.dropResult(rows), loops.getMajorSubMap(rows),
          loops.dropResult(rows + 1)};
}

Value createExpertProduct(ImplicitLocOpBuilder &b, Value input, Value choices,
                          Value weight) {
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), input);
  sizes.back() = b.getIndexAttr(getShape(weight)[1]);
  Value zeros = createZeroFill(b, sizes, b.getF32Type());
  Value first = arith::ConstantIntOp::create(b, 0, 64);
  unsigned rows = sizes.size() - 1;
  auto body = [&](ImplicitLocOpBuilder &nested, ValueRange x) {
    Value indices[] = {
        arith::IndexCastOp::create(nested, nested.getIndexType(),
                                   arith::MaxSIOp::create(nested, x[1], first)),
        linalg::IndexOp::create(nested, rows),
        linalg::IndexOp::create(nested, rows + 1)};
    Value term = arith::MulFOp::create(
        nested, x[0], tensor::ExtractOp::create(nested, weight, indices));
    Value sum = arith::AddFOp::create(nested, x[2], term);
    Value isChosen =
        arith::CmpIOp::create(nested, arith::CmpIPredicate::sge, x[1], first);
    return arith::SelectOp::create(nested, isChosen, sum, x[2]);
  };
  SmallVector iterators(rows + 2, utils::IteratorType::parallel);
  iterators.back() = utils::IteratorType::reduction;
  return createGeneric(b, {input, choices}, zeros,
                       getMaps(b.getContext(), rows), iterators, body);
}

/// The read of the weight, if the body is that of createExpertProduct.
static tensor::ExtractOp matchBody(linalg::GenericOp op) {
  using matchers::m_Any, matchers::m_Val;
  Block &body = *op.getBody();
  auto choice = m_Val(body.getArgument(1)), sum = m_Val(body.getArgument(2));
  Value condition, element;
  auto term = m_Op<arith::MulFOp>(m_Val(body.getArgument(0)), m_Any(&element));
  if (!matchPattern(body.back().getOperand(0),
                    m_Op<arith::SelectOp>(m_Any(&condition),
                                          m_Op<arith::AddFOp>(sum, term), sum)))
    return nullptr;
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  auto read = element.getDefiningOp<tensor::ExtractOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::sge ||
      test.getLhs() != body.getArgument(1) ||
      !matchPattern(test.getRhs(), m_Zero()) || !read ||
      read.getIndices().size() != 3 || !isMemoryEffectFree(op))
    return nullptr;
  auto expert = read.getIndices()[0].getDefiningOp<arith::IndexCastOp>();
  if (!expert ||
      !matchPattern(expert.getIn(),
                    m_Op<arith::MaxSIOp>(choice, m_Val(test.getRhs()))))
    return nullptr;
  for (unsigned axis : {1, 2}) {
    unsigned loop = op.getNumLoops() - 3 + axis;
    int64_t size = op.getStaticLoopRanges()[loop];
    Value index = read.getIndices()[axis];
    auto position = index.getDefiningOp<linalg::IndexOp>();
    if (getShape(read.getTensor())[axis] != size ||
        (position ? position.getDim() != loop
                  : size != 1 || !matchPattern(index, m_Zero())))
      return nullptr;
  }
  return read;
}

std::optional<Layer> matchExperts(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || op->getNumOperands() != 3 || op->getNumResults() != 1 ||
      generic.getNumLoops() < 3 || !isF32Tensor(op->getOperand(0)) ||
      !getElementTypeOrSelf(op->getOperand(1)).isSignlessInteger(64) ||
      generic.getIndexingMapsArray() !=
          getMaps(op->getContext(), generic.getNumLoops() - 2) ||
      !isZeroInit(op->getOperand(2)))
    return std::nullopt;
  tensor::ExtractOp read = matchBody(generic);
  if (!read || !isConstant(read.getTensor()) ||
      !getTensorType(read.getTensor()).hasStaticShape() ||
      getTensorType(read.getTensor()).getNumElements() == 0)
    return std::nullopt;
  Layer layer = createLayer("moe", op);
  for (int64_t axis : llvm::seq<int64_t>(generic.getNumLoops() - 1))
    layer.resultLayout.push_back({axis});
  layer.operands = {
      {&op->getOpOperand(0), OperandRole::Activation, layer.resultLayout},
      {&read.getTensorMutable(), OperandRole::Weight, {{0, 1}, {2}}}};
  layer.groups = getShape(read.getTensor())[0];
  return layer;
}

void addExpertsKind(KindRegistry &kinds) {
  KindTraits traits =
      getProductTraits({/*activations=*/1, /*rank=*/0, /*weightRank=*/2});
  traits.choosesExperts = true;
  cantFail(kinds.add("moe", traits));
}

Value getChoices(const Layer &layer) {
  return layer.getTraits().choosesExperts && matchExperts(layer.anchor)
             ? layer.anchor->getOperand(1)
             : nullptr;
}

/// The ops whose tensors `op` reads; none for a product, where routing ends.
static SmallVector<Operation *> getRoutingSources(Operation *op) {
  SmallVector<Operation *> sources;
  if (matchProduct(op) || matchExperts(op))
    return sources;
  auto follow = [&](Value source) {
    if (isa<TensorType>(source.getType()) && source.getDefiningOp())
      sources.push_back(source.getDefiningOp());
  };
  for (OpOperand &operand : op->getOpOperands())
    if (readsElements(operand))
      follow(operand.get());
  visitUsedValuesDefinedAbove(op->getRegions(),
                              [&](OpOperand *read) { follow(read->get()); });
  return sources;
}

bool RoutingSearch::reachesFrom(Operation *last) {
  // An op comes up twice: to queue its sources, then to gather their answers.
  SmallVector<std::pair<Operation *, bool>> pending = {{last, false}};
  while (!pending.empty()) {
    auto [op, hasAnswers] = pending.pop_back_val();
    if (hasAnswers) {
      bool found = llvm::any_of(getRoutingSources(op),
                                [&](Operation *source) {
                                  return answers.lookup(source);
                                }) ||
                   isWanted(op);
      answers[op] = found;
    } else if (answers.try_emplace(op, false).second) {
      pending.emplace_back(op, true);
      for (Operation *source : getRoutingSources(op))
        pending.emplace_back(source, false);
    }
  }
  return answers.lookup(last);
}

/// The ops that a RoutingSearch sees. Empty if they are too many to be a
/// router.
static SmallVector<Operation *> findRouting(Value value) {
  constexpr size_t kMaxOps = 2048;
  SetVector<Operation *> ops;
  if (Operation *last = value.getDefiningOp())
    ops.insert(last);
  for (size_t next = 0; next < ops.size(); ++next) {
    if (next == kMaxOps)
      return {};
    ops.insert_range(getRoutingSources(ops[next]));
  }
  return {ops.begin(), ops.end()};
}

DenseSet<Operation *> findRouterLayers(ArrayRef<Layer> layers) {
  DenseSet<Operation *> routing;
  for (const Layer &layer : layers)
    if (Value choices = getChoices(layer))
      routing.insert_range(findRouting(choices));
  if (routing.empty())
    return routing;
  auto isRouter = [&](Operation *op) {
    return routing.contains(op) && matchProduct(op);
  };
  auto isRouted = [&](Value value) {
    return llvm::any_of(findRouting(value), isRouter);
  };
  for (const Layer &layer : layers)
    if ((computes(layer, Computation::Lookup) && isRouted(layer.result)) ||
        (isMatmul(layer) && (isRouted(layer.operands[0].get()) ||
                             isRouted(layer.operands[1].get()))))
      routing.insert(layer.anchor);

  return routing;
}

} // namespace mlir::qgraph
