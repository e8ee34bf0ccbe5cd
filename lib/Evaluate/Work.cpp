//===- Work.cpp - What a layer costs --------------------------------------===//

#include "Evaluate/Work.h"
#include "Analysis/Layout.h"
#include "Dialect/Common.h"
#include "Layers/Products.h"
#include "Simplify/Simplify.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "qgraph/Kind.h"

namespace mlir::qgraph {

/// Replaces the sizes of the arguments by those of `inputs`, and folds.
static void foldSizes(func::FuncOp function, ArrayRef<HostTensor> inputs) {
  simplify(function);
  function.walk([&](tensor::DimOp op) {
    auto argument = dyn_cast<BlockArgument>(op.getSource());
    std::optional<int64_t> axis = op.getConstantIndex();
    if (!axis || !argument || argument.getOwner() != &function.front())
      return;
    OpBuilder builder(op);
    op.replaceAllUsesWith(Value(arith::ConstantIndexOp::create(
        builder, op.getLoc(), inputs[argument.getArgNumber()].shape[*axis])));
  });
  simplify(function);
}

Work::Work(func::FuncOp function, ArrayRef<Layer> layers,
           ArrayRef<HostTensor> inputs) {
  SetVector<Value> dynamic;
  for (const Layer &layer : layers)
    for (Value tensor :
         {layer.result,
          layer.operands.empty() ? layer.result : layer.operands.front().get()})
      if (auto type = dyn_cast<RankedTensorType>(tensor.getType());
          type && !type.hasStaticShape() &&
          tensor.getParentBlock() == &function.front())
        dynamic.insert(tensor);
  if (dynamic.empty())
    return;

  // A copy that returns only the sizes loses its arithmetic as dead code.
  IRMapping copies;
  OwningOpRef<func::FuncOp> copy = function.clone(copies);
  copy->walk([](cf::AssertOp op) { op.erase(); });
  Operation *terminator = copy->front().getTerminator();
  ImplicitLocOpBuilder b(function.getLoc(), terminator);
  SmallVector<Value> asked;
  for (Value tensor : dynamic)
    for (int64_t axis : llvm::seq(getTensorType(tensor).getRank()))
      asked.push_back(
          b.createOrFold<tensor::DimOp>(copies.lookup(tensor), axis));
  terminator->setOperands(asked);
  copy->removeResAttrsAttr();
  copy->setType(b.getFunctionType(function.getArgumentTypes(),
                                  ValueRange(asked).getTypes()));
  foldSizes(*copy, inputs);
  auto found = copy->front().getTerminator()->operand_begin();
  for (Value tensor : dynamic)
    for (size_t left = getShape(tensor).size(); left != 0; --left)
      sizes[tensor].push_back(
          getConstantIntValue(*found++).value_or(ShapedType::kDynamic));
}

SmallVector<int64_t> Work::getSizes(Value tensor) const {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> shape = sizes.lookup(tensor);
  if (shape.empty() && type)
    shape.assign(type.getShape());
  llvm::replace(shape, ShapedType::kDynamic, kUsualSize);
  return shape;
}

double Work::countElements(Value tensor) const {
  return llvm::product_of(getSizes(tensor), 1.0);
}

double Work::countWeights(const Layer &layer) const {
  const LayerOperand *weight = layer.find(OperandRole::Weight);
  if (!weight)
    return 0;
  return llvm::product_of(
      getCanonicalShape(getSizes(weight->get()), weight->layout), 1.0);
}

double Work::countOperations(const Layer &layer) const {
  // An element of a loop between layers takes about as long as this many.
  constexpr double kPerElement = 16;
  double results = countElements(layer.result) * countTrips(layer.anchor);
  const auto &getWork = layer.getTraits().getWorkPerElement;
  if (!getWork)
    return results * kPerElement;
  return results *
         getWork(layer, [&](Value tensor) { return getSizes(tensor); });
}

} // namespace mlir::qgraph
