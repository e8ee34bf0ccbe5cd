//===- ReadCaches.cpp - Products that read a key-value cache in place -----===//

#include "Analysis/Layout.h"
#include "Analysis/SubIndices.h"
#include "Analysis/Views.h"
#include "Dialect/Common.h"
#include "Lowering/Pass.h"

namespace mlir::qgraph {

#define GEN_PASS_DEF_READCACHES
#include "qgraph/LoweringPasses.h.inc"

/// Whether `views` only merge the leading axes of `matrices`, and perhaps
/// transpose them. Returns whether they do the latter.
static std::optional<bool> findTransposition(Value matrices,
                                             ArrayRef<OpOperand *> views) {
  ArrayRef<int64_t> shape = getShape(matrices);
  auto last = int64_t(shape.size()) - 1;
  std::optional<SubIndices> parts =
      SubIndices{{last - 1, 1, shape[last - 1]}, {last, 1, shape[last]}};
  SubIndices expected = {{1, 1, shape[last - 1]}, {2, 1, shape[last]}};
  for (int64_t axis = last - 2, stride = 1; axis >= 0;
       stride *= shape[axis--]) {
    if (shape[axis] == 1)
      continue;
    parts->push_back({axis, 1, shape[axis]});
    expected.push_back({0, stride, shape[axis]});
  }
  for (OpOperand *view : llvm::reverse(views)) {
    auto copy = dyn_cast<linalg::LinalgOp>(view->getOwner());
    if (!parts || (copy && !copy.getMatchingIndexingMap(view).isPermutation()))
      return std::nullopt;
    parts = moveToResult(*parts, *view);
  }
  if (parts == expected)
    return false;
  std::swap(expected[0].axis, expected[1].axis);
  return parts == expected ? std::optional(true) : std::nullopt;
}

static void readCacheInPlace(qkernel::MatmulOp op) {
  if (op.getLhsEncodingAttr() || op.getOutputEncodingAttr() ||
      op.getResidualEncodingAttr() || op.getClampAttr())
    return;
  SmallVector<OpOperand *> views;
  Value source = op.getRhs();
  while (OpOperand *viewed = getRearranged(source.getDefiningOp()))
    source = views.emplace_back(viewed)->get();
  auto slice = source.getDefiningOp<tensor::ExtractSliceOp>();
  std::optional<bool> transposed = slice && takesFirstRows(slice)
                                       ? findTransposition(source, views)
                                       : std::nullopt;
  if (!transposed)
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  int64_t last = slice.getSourceType().getRank() - 1;
  Value stored = mergeLeadingAxes(b, slice.getSource());
  Value rows = getValueOrCreateConstantIndexOp(b, op.getLoc(),
                                               slice.getMixedSizes()[last - 1]);
  op.replaceAllUsesWith(Value(qkernel::PrefixMatmulOp::create(
      b, op.getType(), op.getLhs(), stored, rows, op.getResidual(), *transposed,
      nullptr, nullptr, nullptr)));
  op.erase();
}

static void readCaches(func::FuncOp function) {
  function.walk(readCacheInPlace);
}

template struct PassFromFunction<impl::ReadCachesBase, readCaches>;

} // namespace mlir::qgraph
