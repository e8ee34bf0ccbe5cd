//===- RaiseFlatGathers.cpp - Gives a gather back its axes ----------------===//
//
// TOSA flattens a tensor to gather from it, with one constant index for each
// element of the result. Where each axis of the result picks along one axis of
// the source, as in an upsample, a short index list an axis says the same.
//
//===----------------------------------------------------------------------===//

#include "Analysis/Builders.h"
#include "Analysis/Constants.h"
#include "Analysis/Gathers.h"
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

static Value createGather(ImplicitLocOpBuilder &b, Value source,
                          RankedTensorType type, ArrayRef<Indices> lists) {
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (auto [axis, list] : llvm::enumerate(lists)) {
    inputs.push_back(arith::ConstantOp::create(b, b.getI64TensorAttr(list)));
    maps.push_back(b.getMultiDimIdentityMap(lists.size()).getSubMap(axis));
  }
  auto readSource = [&](ImplicitLocOpBuilder &body, ValueRange x) {
    SmallVector<Value> indices;
    for (Value index : x.drop_back())
      indices.push_back(
          arith::IndexCastOp::create(body, body.getIndexType(), index));
    return tensor::ExtractOp::create(body, source, indices);
  };
  return createMap(b, getAsIndexOpFoldResult(b.getContext(), type.getShape()),
                   type.getElementType(), inputs, maps, readSource);
}

static void raiseFlatGather(linalg::GenericOp op, tensor::ExtractOp element) {
  Value source = element.getTensor(), result = op.getResult(0);
  while (isReshape(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  for (OpOperand *use = getOnlyUse(result); use && isReshape(use->getOwner());
       use = getOnlyUse(result))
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
    ImplicitLocOpBuilder b(op.getLoc(), op);
    result.replaceAllUsesWith(createGather(b, source, to, *lists));
  }
}

void raiseFlatGathers(ModuleOp module) {
  module.walk([](linalg::GenericOp op) {
    SmallVector<tensor::ExtractOp> elements = getGatheredElements(op);
    if (elements.size() == 1)
      raiseFlatGather(op, elements.front());
  });
}

} // namespace mlir::qgraph
