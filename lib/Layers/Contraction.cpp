//===- Contraction.cpp - Linear and matmul layers -------------------------===//

#include "Analysis/Constants.h"
#include "Dialect/Common.h"
#include "Layers/Builtin.h"
#include "Layers/Products.h"

namespace mlir::qgraph {

static SmallVector<int64_t, 2> toAxes(ArrayRef<int64_t> axisOfLoop,
                                      ArrayRef<int64_t> loops) {
  return llvm::to_vector<2>(pick(axisOfLoop, loops));
}

std::optional<Layer> matchContraction(linalg::LinalgOp op) {
  OpOperand *lhs = op.getDpsInputOperand(0), *rhs = op.getDpsInputOperand(1);
  if (isConstant(lhs->get()) && !isConstant(rhs->get()))
    std::swap(lhs, rhs);
  auto lhsAxes = getAxisOfLoop(op, lhs), rhsAxes = getAxisOfLoop(op, rhs);
  auto resultAxes = getAxisOfLoop(op, op.getDpsInitOperand(0));
  if (!lhsAxes || !rhsAxes || !resultAxes)
    return std::nullopt;

  SmallVector<int64_t> batch, rows, columns, depth;
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  for (int64_t loop : llvm::seq<int64_t>(op.getNumLoops())) {
    bool inLhs = (*lhsAxes)[loop] >= 0, inRhs = (*rhsAxes)[loop] >= 0;
    bool inResult = (*resultAxes)[loop] >= 0;
    if (inLhs && inRhs && inResult)
      batch.push_back(loop);
    else if (inLhs && inRhs)
      depth.push_back(loop);
    else if (inLhs && inResult)
      rows.push_back(loop);
    else if (inRhs && inResult)
      columns.push_back(loop);
    else if (extents[loop] != 1)
      return std::nullopt;
  }
  // A sum of products with no free axis is a reduction, as in a variance.
  if (depth.empty() || (rows.empty() && columns.empty()))
    return std::nullopt;
  auto inResultOrder = [&](int64_t a, int64_t b) {
    return (*resultAxes)[a] < (*resultAxes)[b];
  };
  for (SmallVector<int64_t> *loops : {&batch, &rows, &columns})
    llvm::sort(*loops, inResultOrder);
  llvm::sort(depth, [&](int64_t a, int64_t b) {
    return (*lhsAxes)[a] < (*lhsAxes)[b];
  });

  Layer layer = createLayer("matmul", op);
  Layout weightLayout = {toAxes(*rhsAxes, columns), toAxes(*rhsAxes, depth)};
  SmallVector<int64_t> weightAxes =
      pick(*rhsAxes, llvm::to_vector(llvm::concat<int64_t>(columns, depth)));
  // A weight that is only broadcast over the batch is still one matrix.
  if (isConstant(rhs->get()) &&
      getConstantView(rhs->get()).variesOnlyAlong(weightAxes) &&
      ShapedType::isStaticShape(pick(getShape(rhs->get()), weightAxes))) {
    llvm::append_range(rows, batch);
    llvm::sort(rows, inResultOrder);
    Layout inputLayout;
    for (int64_t loop : rows) {
      inputLayout.push_back({(*lhsAxes)[loop]});
      layer.resultLayout.push_back({(*resultAxes)[loop]});
    }
    inputLayout.push_back(toAxes(*lhsAxes, depth));
    layer.resultLayout.push_back(toAxes(*resultAxes, columns));
    layer.kind = "linear";
    layer.operands = {{lhs, OperandRole::Activation, inputLayout},
                      {rhs, OperandRole::Weight, weightLayout}};
    return layer;
  }

  auto getLayout = [](ArrayRef<int64_t> axes,
                      ArrayRef<ArrayRef<int64_t>> groups) {
    return llvm::map_to_vector<4>(
        groups, [&](ArrayRef<int64_t> loops) { return toAxes(axes, loops); });
  };
  layer.operands = {
      {lhs, OperandRole::Activation, getLayout(*lhsAxes, {batch, rows, depth})},
      {rhs, OperandRole::Activation,
       getLayout(*rhsAxes, {batch, depth, columns})}};
  layer.resultLayout = getLayout(*resultAxes, {batch, rows, columns});
  return layer;
}

void addContractionKinds(KindRegistry &kinds) {
  cantFail(kinds.add("linear", getProductTraits({/*activations=*/1, /*rank=*/0,
                                                 /*weightRank=*/2})));
  cantFail(
      kinds.add("matmul", getProductTraits({/*activations=*/2, /*rank=*/3})));
}

} // namespace mlir::qgraph
