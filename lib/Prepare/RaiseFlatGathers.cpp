//===- RaiseFlatGathers.cpp - Gives a gather back its axes ----------------===//
//
// TOSA flattens a tensor to gather from it, with one constant index for each
// element of the result. Where each axis of the result picks along one axis of
// the source, as in an upsample, a short index list an axis says the same.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
#include "Analysis/Queries.h"
#include "Dialect/Common.h"
#include "Prepare/Prepare.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qgraph {

using Indices = std::vector<int64_t>;

/// The row-major position in the source of each element of the result.
static std::optional<Indices> evaluatePositions(linalg::GenericOp op,
                                                tensor::ExtractOp element) {
  RankedTensorType type = getTensorType(op.getResult(0));
  Indices positions;
  for (auto [index, size] :
       llvm::zip_equal(element.getIndices(), getShape(element.getTensor()))) {
    auto values = evaluateInBody(op, index, type.getShape());
    if (!values)
      return std::nullopt;
    positions.resize(values->size());
    for (auto [position, value] : llvm::zip_equal(positions, *values)) {
      if (value < 0 || value >= double(size))
        return std::nullopt;
      position = position * size + int64_t(value);
    }
  }
  return positions;
}

/// A list for each axis, with y[i, j, ...] = x[list0[i], list1[j], ...].
static std::optional<SmallVector<Indices>> separate(const Indices &positions,
                                                    ArrayRef<int64_t> from,
                                                    ArrayRef<int64_t> to) {
  SmallVector<int64_t> fromStrides = computeStrides(from),
                       toStrides = computeStrides(to);
  SmallVector<Indices> lists(to.size());
  for (auto [axis, list] : llvm::enumerate(lists))
    for (int64_t i : llvm::seq(to[axis]))
      list.push_back(positions[i * toStrides[axis]] / fromStrides[axis] %
                     from[axis]);
  for (auto [target, position] : llvm::enumerate(positions)) {
    int64_t expected = 0;
    for (auto [axis, list] : llvm::enumerate(lists))
      expected += list[int64_t(target) / toStrides[axis] % to[axis]] *
                  fromStrides[axis];
    if (position != expected)
      return std::nullopt;
  }
  return lists;
}

static Value createGather(OpBuilder &builder, Location loc, Value source,
                          RankedTensorType type, ArrayRef<Indices> lists) {
  AffineMap identity = builder.getMultiDimIdentityMap(type.getRank());
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (auto [axis, list] : llvm::enumerate(lists)) {
    inputs.push_back(arith::ConstantOp::create(builder, loc,
                                               builder.getI64TensorAttr(list)));
    maps.push_back(identity.getSubMap(axis));
  }
  maps.push_back(identity);
  Value init = tensor::EmptyOp::create(builder, loc, type, ValueRange());
  auto body = [&](OpBuilder &b, Location, ValueRange x) {
    auto indices = llvm::map_to_vector(x.drop_back(), [&](Value i) -> Value {
      return arith::IndexCastOp::create(b, loc, b.getIndexType(), i);
    });
    linalg::YieldOp::create(
        b, loc, Value(tensor::ExtractOp::create(b, loc, source, indices)));
  };
  return linalg::GenericOp::create(
             builder, loc, type, inputs, init, maps,
             SmallVector(lists.size(), utils::IteratorType::parallel), body)
      .getResult(0);
}

static void raise(linalg::GenericOp op, tensor::ExtractOp element) {
  Value source = element.getTensor(), result = op.getResult(0);
  while (isReshape(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  for (OpOperand *use;
       (use = getOnlyUse(result)) && isReshape(use->getOwner());)
    result = use->getOwner()->getResult(0);
  RankedTensorType from = getTensorType(source), to = getTensorType(result);
  if (source == element.getTensor() || from.getRank() != to.getRank() ||
      !from.hasStaticShape() || !to.hasStaticShape() ||
      !getTensorType(element.getTensor()).hasStaticShape() ||
      to.getNumElements() == 0 || isConstant(source))
    return;
  std::optional<Indices> positions = evaluatePositions(op, element);
  if (!positions || positions->empty())
    return;
  if (auto lists = separate(*positions, from.getShape(), to.getShape())) {
    OpBuilder builder(op);
    result.replaceAllUsesWith(
        createGather(builder, op.getLoc(), source, to, *lists));
  }
}

void raiseFlatGathers(ModuleOp module) {
  module.walk([](linalg::GenericOp op) {
    SmallVector<tensor::ExtractOp> elements = getGatheredElements(op);
    if (elements.size() == 1)
      raise(op, elements.front());
  });
}

} // namespace mlir::qgraph
