//===- GroupedWeight.cpp - A constant under a spec with groups ------------===//

#include "Convert/GroupedWeight.h"
#include "Analysis/Constants.h"
#include "Analysis/Layout.h"
#include "Annotate/Sites.h"
#include "Dialect/Common.h"

namespace mlir::qgraph {

static std::vector<int64_t> getOffsets(const StridedView &view,
                                       ArrayRef<int64_t> axes, int64_t first) {
  std::vector<int64_t> offsets;
  forEachOffset(pick(view.shape, axes), pick(view.strides, axes), first,
                [&](int64_t offset) { offsets.push_back(offset); });
  return offsets;
}

FailureOr<GroupedWeight> GroupedWeight::read(AnnotateOp op) {
  std::optional<StridedConstant> constant = readConstant(op.getInput());
  if (!constant) {
    if (succeeded(
            verifyHasValues(op->getParentOfType<ModuleOp>(), "converting")))
      emitSiteError(op)
          << "has a spec with groups, which only a constant can have";
    return failure();
  }
  // The columns run along the other static axes along which the values vary.
  // A splat varies along none, so there they run along its last two axes.
  ArrayRef<int64_t> rowAxes = op.getAxes();
  bool isSplat = constant->variesOnlyAlong({});
  SmallVector<int64_t> stored, columnAxes;
  for (auto [axis, size] : llvm::enumerate(constant->shape)) {
    bool isRow = llvm::is_contained(rowAxes, axis);
    bool isColumn = !isRow && ShapedType::isStatic(size) &&
                    (constant->variesAlong(int64_t(axis)) ||
                     (isSplat && axis + 2 >= constant->shape.size()));
    if (isColumn)
      columnAxes.push_back(int64_t(axis));
    if (isRow || isColumn)
      stored.push_back(int64_t(axis));
  }
  if (ShapedType::isDynamicShape(pick(constant->shape, stored)))
    return emitSiteError(op, "the constant at ") << "has no static shape";

  Layout layout(2);
  for (auto [group, axes] :
       llvm::enumerate(std::array{rowAxes, ArrayRef<int64_t>(columnAxes)}))
    for (int64_t axis : axes)
      layout[group].push_back(llvm::find(stored, axis) - stored.begin());
  return GroupedWeight{op,
                       constant->elements,
                       getOffsets(*constant, rowAxes, constant->offset),
                       getOffsets(*constant, columnAxes, 0),
                       stored,
                       layout};
}

bool GroupedWeight::isSameMatrix(const GroupedWeight &other) const {
  auto getRoot = [](AnnotateOp site) { return getViewRoot(site.getInput()); };
  return getRoot(op) == getRoot(other.op) && rowOffsets == other.rowOffsets &&
         columnOffsets == other.columnOffsets;
}

Value GroupedWeight::arrange(OpBuilder &builder, Value matrix) const {
  Value input = AnnotateOp(op).getInput();
  Value values =
      fromCanonical(builder, matrix, layout, pick(getShape(input), storedAxes));
  return createBroadcastLike(builder, values, storedAxes, input);
}

} // namespace mlir::qgraph
