//===- InvokeTransposes.cpp - Copies that move the innermost axis ---------===//
//
// A generated loop would gather such a copy's elements one by one, whereas the
// runtime transposes squares of them in registers. This runs after fusion, so
// it takes only the copies that no arithmetic has absorbed.
//
//===----------------------------------------------------------------------===//

#include "Lowering/Memory/Buffers.h"
#include "Lowering/Pass.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_INVOKETRANSPOSES
#include "qgraph/LoweringPasses.h.inc"

namespace {
/// The input's axes before `rows` count matrices. Those from there to `columns`
/// change places with the rest.
struct SwappedAxes {
  int64_t rows, columns;
};
} // namespace

static std::optional<SwappedAxes> matchSwap(linalg::GenericOp op) {
  if (!op.hasPureBufferSemantics() || !op.isSingleInputOutput() ||
      !llvm::hasSingleElement(*op.getBlock()) ||
      op.getBlock()->back().getOperand(0) != op.getBlock()->getArgument(0))
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!maps[0].isPermutation() || !maps[1].isPermutation())
    return std::nullopt;
  // For each axis of the output, that of the input.
  AffineMap order = maps[1].compose(inversePermutation(maps[0]));
  auto rank = int64_t(order.getNumResults());
  int64_t rows = 0;
  while (rows < rank && order.getDimPosition(rows) == rows)
    ++rows;
  if (rows == rank)
    return std::nullopt;
  int64_t columns = order.getDimPosition(rows);
  auto expected = llvm::to_vector_of<unsigned>(llvm::seq(rank));
  std::rotate(expected.begin() + rows, expected.begin() + columns,
              expected.end());
  if (order != AffineMap::getPermutationMap(expected, op.getContext()))
    return std::nullopt;
  return SwappedAxes{rows, columns};
}

static bool suitsRuntime(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  Type element = type.getElementType();
  return type.getLayout().isIdentity() &&
         (element.isF32() || element.isF16() || element.isSignlessInteger(8) ||
          element.isSignlessInteger(16) || element.isSignlessInteger(32));
}

/// A narrower side, such as the colours of an image, would leave most of each
/// square empty.
static bool fillsSquares(ArrayRef<int64_t> side) {
  constexpr int64_t kShortestSide = 12;
  return ShapedType::isDynamicShape(side) ||
         ShapedType::getNumElements(side) >= kShortestSide;
}

/// As [matrices, rows, columns], which start at the axes 0, `rows` and
/// `columns`.
static Value viewAsMatrices(ImplicitLocOpBuilder &b, Value buffer, int64_t rows,
                            int64_t columns) {
  auto axes = [](int64_t begin, int64_t end) {
    return llvm::to_vector<2>(llvm::seq(begin, end));
  };
  SmallVector<ReassociationIndices> groups = {
      axes(rows, columns), axes(columns, int64_t(getShape(buffer).size()))};
  if (rows != 0)
    groups.insert(groups.begin(), axes(0, rows));
  Value merged = b.createOrFold<memref::CollapseShapeOp>(buffer, groups);
  if (rows != 0)
    return merged;
  SmallVector<OpFoldResult> sizes = {b.getIndexAttr(1)};
  for (int64_t axis : {0, 1})
    sizes.push_back(getAsOpFoldResult(getBufferSize(b, merged, axis)));
  return memref::ExpandShapeOp::create(
      b, ArrayRef<int64_t>{1, getShape(merged)[0], getShape(merged)[1]}, merged,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}}, sizes);
}

static void invokeTranspose(linalg::GenericOp op) {
  std::optional<SwappedAxes> swapped = matchSwap(op);
  if (!swapped || !llvm::all_of(op->getOperands(), suitsRuntime))
    return;
  auto [rows, columns] = *swapped;
  Value input = op->getOperand(0), output = op->getOperand(1);
  ArrayRef<int64_t> shape = getShape(input);
  if (!fillsSquares(shape.slice(rows, columns - rows)) ||
      !fillsSquares(shape.drop_front(columns)) ||
      getRoot(input) == getRoot(output))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto use = [&](qcall::Access access) {
    return b.getAttr<qcall::BufferAttr>(access, getElementTypeOrSelf(input));
  };
  Value buffers[] = {
      viewAsMatrices(b, input, rows, columns),
      viewAsMatrices(b, output, rows, rows + int64_t(shape.size()) - columns)};
  qcall::InvokeOp::create(
      b, "transpose", ValueRange(buffers),
      b.getArrayAttr({use(qcall::Access::Read), use(qcall::Access::Write)}),
      /*on_device=*/false, /*external=*/false, /*independent_axes=*/1);
  op.erase();
}

static void invokeTransposes(func::FuncOp function) {
  function.walk(invokeTranspose);
}

template struct PassFromFunction<impl::InvokeTransposesBase, invokeTransposes>;

} // namespace mlir::qgraph
